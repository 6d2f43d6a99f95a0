//! The user's names for loop counters.
//!
//! While a tree is built, the counter at depth 2 is always `c2`, so that parts made apart fit
//! together. Whoever knows what a counter stands for suggests a better name, and at the end one
//! pass renames them all, as far as that hides nothing:
//!
//! ```text
//! for (long c0 ..) for (long c1 ..) x[c1] = 0;    =>    for (long i_tile ..) for (long i ..) x[i] = 0;
//! ```

use std::collections::{BTreeMap, BTreeSet};

use crate::expr::Expr;
use crate::item::{Function, Item};
use crate::stmt::{Declaration, Stmt};
use crate::walk::{
    functions_mut, names_in, rewrite_expressions, rewrite_statements, visit_statements,
};

/// Suggests a name for each variable called `counter` that has no suggestion yet.
pub fn suggest_name(body: &mut [Stmt], counter: &str, suggestion: &str) {
    rewrite_statements(body, &mut |statement| {
        if let Stmt::Declare(declaration) = statement
            && declaration.name == counter
        {
            declaration
                .suggested_name
                .get_or_insert_with(|| suggestion.to_owned());
        }
    });
}

/// Changes the name of every variable and function for which `new_name` gives one.
pub fn rename(body: &mut [Stmt], new_name: &dyn Fn(&str) -> Option<String>) {
    let change = |name: &mut String| {
        if let Some(new) = new_name(name) {
            *name = new;
        }
    };
    rewrite_expressions(body, &mut |expr| {
        if let Expr::Name(name) | Expr::Call(name, _) = expr {
            change(name);
        }
    });
    rewrite_statements(body, &mut |statement| {
        if let Stmt::Declare(declaration) = statement {
            change(&mut declaration.name);
        }
    });
}

/// For each function that is called, the suggestion for each argument that is a renamed variable.
type ArgumentNames = BTreeMap<String, Vec<Option<String>>>;

/// Gives each variable its suggested name, with a number after it if that name is in use.
/// A parameter gets the name of the variable that is passed for it.
pub fn use_suggested_names(items: &mut [Item]) {
    let mut argument_names = ArgumentNames::new();
    // A function stands before those that call it.
    for function in functions_mut(items).into_iter().rev() {
        let passed = argument_names.remove(&function.name).unwrap_or_default();
        for (parameter, suggestion) in function.parameters.iter_mut().zip(passed) {
            if parameter.suggested_name.is_none() && is_counter(&parameter.name) {
                parameter.suggested_name = suggestion;
            }
        }
        let mut renamer = Renamer {
            taken: all_names(function),
            in_scope: Vec::new(),
            argument_names: &mut argument_names,
        };
        for parameter in &mut function.parameters {
            renamer.declare(parameter);
        }
        for statement in &mut function.body {
            renamer.statement(statement);
        }
    }
}

fn is_counter(name: &str) -> bool {
    tilewright_model::Names::is_counter(name)
}

fn all_names(function: &Function) -> BTreeSet<String> {
    let mut names = names_in(&function.body);
    for parameter in &function.parameters {
        names.insert(&parameter.name);
    }
    visit_statements(&function.body, &mut |statement| {
        if let Stmt::Declare(declaration) = statement {
            names.insert(&declaration.name);
        }
    });
    names.into_iter().map(String::from).collect()
}

struct Renamer<'a> {
    /// The names that the function had before.
    taken: BTreeSet<String>,
    /// The declarations that are visible, innermost last.
    in_scope: Vec<Renaming>,
    argument_names: &'a mut ArgumentNames,
}

struct Renaming {
    old: String,
    new: String,
}

impl Renamer<'_> {
    fn declare(&mut self, declaration: &mut Declaration) {
        let old = declaration.name.clone();
        if let Some(suggestion) = declaration.suggested_name.take() {
            let mut candidate = suggestion.clone();
            let mut number = 1;
            while !self.is_free(&candidate) {
                number += 1;
                candidate = format!("{suggestion}_{number}");
            }
            declaration.name = candidate;
        }
        let new = declaration.name.clone();
        self.in_scope.push(Renaming { old, new });
    }

    fn is_free(&self, name: &str) -> bool {
        !self.taken.contains(name) && self.in_scope.iter().all(|visible| visible.new != name)
    }

    fn statement(&mut self, statement: &mut Stmt) {
        match statement {
            Stmt::Declare(declaration) => {
                if let Some(value) = &mut declaration.value {
                    self.expression(value);
                }
                self.declare(declaration);
            }
            Stmt::For(whole_loop) => {
                let outside = self.in_scope.len();
                self.statement(&mut whole_loop.start);
                self.expression(&mut whole_loop.condition);
                self.expression(&mut whole_loop.step);
                self.block(&mut whole_loop.body);
                self.in_scope.truncate(outside);
            }
            Stmt::If {
                condition,
                then,
                otherwise,
            } => {
                self.expression(condition);
                self.block(then);
                self.block(otherwise);
            }
            _ => {
                for expr in statement.expressions_mut() {
                    self.expression(expr);
                }
                self.block(statement.children_mut());
            }
        }
    }

    fn block<'a>(&mut self, body: impl IntoIterator<Item = &'a mut Stmt>) {
        let outside = self.in_scope.len();
        for statement in body {
            self.statement(statement);
        }
        self.in_scope.truncate(outside);
    }

    fn expression(&mut self, expr: &mut Expr) {
        expr.rewrite(&mut |part| match part {
            Expr::Name(name) => {
                let mut visible = self.in_scope.iter().rev();
                if let Some(renaming) = visible.find(|renaming| renaming.old == *name) {
                    name.clone_from(&renaming.new);
                }
            }
            Expr::Call(function, arguments) => {
                let new_name = |argument: &Expr| match argument {
                    Expr::Name(name) if !self.taken.contains(name) => Some(name.clone()),
                    _ => None,
                };
                let names = arguments.iter().map(new_name).collect();
                self.argument_names.insert(function.clone(), names);
            }
            _ => {}
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{For, FunctionKind, Type, call, declare, name, print};

    #[test]
    fn a_suggested_name_hides_nothing_and_reaches_called_functions() {
        let parameters = vec![declare(Type::LONG, "c0")];
        let tile = Function::new(
            FunctionKind::Static,
            "tile",
            parameters,
            vec![name("x").at("c0").assign(0).into()],
        );
        let inner = For::below("c1", "i", vec![call!("tile", "c0").into()]);
        let mut body = vec![For::below("c0", "n", vec![inner.into()]).into()];
        suggest_name(&mut body, "c0", "t");
        suggest_name(&mut body, "c1", "i");
        let whole = Function::new(FunctionKind::Static, "whole", Vec::new(), body);
        let mut items = [tile.described(""), whole.described("")];

        use_suggested_names(&mut items);

        let text = print::items(&items);
        assert!(text.contains("tile(long t)\n{\n  x[t] = 0;"), "{text}");
        assert!(
            text.contains("for (long i_2 = 0; i_2 < i; i_2++)"),
            "{text}"
        );
    }
}
