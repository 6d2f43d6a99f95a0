//! Statements on tags: instances that report their reads, and concurrent loops that run in order.

use tilewright_c::{
    self as c, Declaration, Execution, Expr, For, Meaning, ReductionClause, Stmt, Storage, Type,
    call, name,
};
use tilewright_model::BinaryOp;

use super::expressions::{UPDATE, Use, find, holds};
use super::{Tagger, history_of, is_scalar_data, tag_type};

impl Tagger<'_> {
    pub(super) fn block(&mut self, body: Vec<Stmt>) -> Vec<Stmt> {
        let statements = body.into_iter().map(|statement| self.statement(statement));
        statements.flatten().collect()
    }

    fn statement(&mut self, statement: Stmt) -> Vec<Stmt> {
        vec![match statement {
            Stmt::Declare(variable) => return self.declaration(variable),
            Stmt::For(whole_loop) => return self.for_loop(*whole_loop),
            Stmt::Instance { statement, body } => Stmt::Block(self.instance(&statement, body)),
            Stmt::Block(body) | Stmt::Parallel { body, .. } => Stmt::Block(self.block(body)),
            Stmt::Barrier => call!("tw_check_barrier").into(),
            Stmt::If {
                condition,
                then,
                otherwise,
            } => c::if_else(
                self.condition(condition),
                self.block(then),
                self.block(otherwise),
            ),
            Stmt::Expr(expr) => self.evaluation(expr),
            other => other,
        }]
    }

    /// An assignment of whole vectors goes lane by lane.
    fn evaluation(&self, mut expr: Expr) -> Stmt {
        let vector = find(&expr, |meaning| *meaning == Meaning::Vector);
        let lanes = vector.map(|vector| call!("sizeof", vector.unmarked()) / tag_type().size());
        self.expression(&mut expr);
        match lanes {
            Some(lanes) => For::below("tw_lane", lanes, vec![expr.into()]).into(),
            None => expr.into(),
        }
    }

    fn condition(&self, mut test: Expr) -> Expr {
        let is_on_data = matches!(test, Expr::Marked(Meaning::Computation, _));
        self.expression(&mut test);
        if is_on_data { holds(test) } else { test }
    }

    fn declaration(&self, mut variable: Declaration) -> Vec<Stmt> {
        if let Some(value) = &mut variable.value {
            self.expression(value);
        }
        let mut after = Vec::new();
        if is_scalar_data(&variable.ty) {
            after.push(fresh_history(&variable.name));
        } else if is_array_of_data(&variable.ty) && variable.storage == Storage::Automatic {
            let bytes = call!("sizeof", &variable.name);
            after.push(call!("tw_check_fill", &variable.name, "TW_CHECK_POISON", bytes).into());
        }
        after.insert(0, variable.into());
        after
    }

    /// An instance that is not the original's, such as a copy of a temporary, reports nothing.
    fn instance(&mut self, statement: &str, body: Vec<Stmt>) -> Vec<Stmt> {
        // `S1_odd` stands in for `S1`.
        let stem = statement
            .rsplit_once('_')
            .map_or(statement, |(stem, _)| stem);
        let named = |name| self.original.statement_named(name);
        let Some(id) = named(statement).or_else(|| named(stem)) else {
            return self.block(body);
        };
        self.statement = Some(id);
        let mut places = Vec::new();
        if let Some(access) = self.accumulator_of(id) {
            places = places_of(&body, access);
        }
        let mut tagged = vec![call!("tw_check_begin", id.0).into()];
        match &places[..] {
            [] => tagged.extend(self.block(body)),
            [place] => tagged.extend(self.update(place, body)),
            // The stand-in would hide that `m = x > m ? x : m` names two elements for `m`.
            _ => tagged.push(call!("tw_check_two_accumulators").into()),
        }
        tagged.push(call!("tw_check_end").into());
        self.statement = None;
        tagged
    }

    /// An update that may be reordered runs on a stand-in. What it makes of that is then added.
    fn update(&mut self, accumulator: &Expr, body: Vec<Stmt>) -> Vec<Stmt> {
        let total = call!(
            "tw_check_accumulate",
            self.place(accumulator, Use::Read),
            UPDATE
        );
        let store = self.place(accumulator, Use::Write).assign(total);
        let has_happened = name(UPDATE).differs("TW_CHECK_ACCUMULATOR");
        // The accumulator may be a private variable, which the body's own block declares.
        let body = match <[Stmt; 1]>::try_from(body) {
            Ok([Stmt::Block(inner)]) => inner,
            Ok(only) => only.into(),
            Err(several) => several,
        };
        let mut tagged = vec![c::variable(tag_type(), UPDATE, "TW_CHECK_ACCUMULATOR")];
        tagged.extend(self.block(body));
        tagged.push(c::if_then(has_happened, vec![store.into()]));
        tagged
    }

    fn for_loop(&mut self, mut whole_loop: For) -> Vec<Stmt> {
        for expr in whole_loop.start.expressions_mut() {
            self.expression(expr);
        }
        self.expression(&mut whole_loop.step);
        whole_loop.condition = self.condition(whole_loop.condition);
        whole_loop.body = self.block(whole_loop.body);
        let (actors, reductions) =
            match std::mem::replace(&mut whole_loop.execution, Execution::InOrder) {
                Execution::InOrder | Execution::Unrolled(_) | Execution::Rolled => {
                    return vec![whole_loop.into()];
                }
                Execution::Independent => ("lanes of a vector", Vec::new()),
                Execution::Lanes(reductions) => ("lanes of a vector", reductions),
                Execution::Claimed => ("threads", Vec::new()),
                Execution::Threads { reductions, .. } => ("threads", reductions),
            };
        for reduction in &reductions {
            whole_loop.body = with_partial_result(reduction, whole_loop.body);
        }
        whole_loop.body.insert(0, call!("tw_check_next").into());
        vec![
            call!("tw_check_open", c::text(actors)).into(),
            whole_loop.into(),
            call!("tw_check_close").into(),
        ]
    }
}

fn is_array_of_data(ty: &Type) -> bool {
    matches!(ty, Type::Array(element, _) if is_scalar_data(element) || is_array_of_data(element))
}

fn fresh_history(scalar: &str) -> Stmt {
    c::variable(
        Type::named("tw_check_history"),
        history_of(scalar),
        c::list([0]),
    )
}

/// The different places that the instance names for its access of this position.
fn places_of(body: &[Stmt], access: usize) -> Vec<Expr> {
    let mut found = Vec::new();
    c::visit_expressions(body, &mut |expr| {
        if let Expr::Marked(Meaning::Access(position), place) = expr
            && *position == access
            && !found.contains(&**place)
        {
            found.push((**place).clone());
        }
    });
    found
}

/// One iteration with a partial result of its own, as OpenMP may give it.
fn with_partial_result(reduction: &ReductionClause, body: Vec<Stmt>) -> Vec<Stmt> {
    let variable = &reduction.variable;
    let total = format!("tw_total_of_{variable}");
    let mut inner = vec![
        c::variable(tag_type(), variable, 0),
        fresh_history(variable),
    ];
    inner.extend(body);
    inner.push(
        name(&total)
            .dereference()
            .update(BinaryOp::Add, variable)
            .into(),
    );
    vec![
        c::variable(tag_type().pointer(), total, name(variable).address()),
        Stmt::Block(inner),
    ]
}
