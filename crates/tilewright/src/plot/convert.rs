//! The compiler's values as pictures take them, and back.

use clap::ValueEnum;
use tilewright_model::{self as model, Scop, StatementId, Step, Tree};
use tilewright_viz as viz;
use tilewright_viz::nest::Statement;

/// The statements of `order` as the text has them. Each outermost loop nest is a group.
pub fn statements(scop: &Scop, order: &Tree) -> Vec<(StatementId, Statement)> {
    let mut statements = Vec::new();
    for path in order.paths() {
        let id = path.leaf.statement;
        let statement = Statement {
            name: scop[id].name.clone(),
            iterators: scop[id].iterators.clone(),
            group: match path.steps.first() {
                Some(Step::Child(position)) => *position,
                _ => 0,
            },
        };
        statements.push((id, statement));
    }
    statements
}

/// The value as the command line spells it.
pub fn spelling(value: &impl ValueEnum) -> String {
    let possible = value.to_possible_value();
    possible.map_or(String::new(), |possible| possible.get_name().to_owned())
}

/// A picture's refusal as a stage's error.
pub fn refused(error: viz::Error) -> model::Error {
    match error {
        viz::Error::Refused { message, hint } => model::Error::invalid(None, message, hint),
        viz::Error::Rendering(_) => model::Error::Internal(error.to_string()),
    }
}
