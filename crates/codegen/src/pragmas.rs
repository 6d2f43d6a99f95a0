//! What makes a loop run on threads or in vector lanes.

use itertools::Itertools;
use tilewright_isl::Set;
use tilewright_isl::ast::{Expr, Node};
use tilewright_model::{ArrayId, Leaf, Loop, Mode, Operand, Range, ReductionOp, Result, Role, Scop, StatementId};

use crate::body::Instance;
use crate::code::Code;
use crate::index;
use crate::printer::{Dialect, Printer};

/// A loop of the plan, and the C loop that it became.
pub struct Annotated<'a> {
    pub printer: &'a Printer<'a>,
    pub around: &'a Loop,
    pub node: &'a Node,
    /// The first leaf inside.
    pub leaf: &'a Leaf,
    /// How many of the statements' own loops are around it.
    pub outer: usize,
}

impl Annotated<'_> {
    pub fn print(&self, plain: &Code, code: &mut Code) -> Result<()> {
        let (Printer { scop, dialect, .. }, around) = (self.printer, self.around);
        if *dialect == Dialect::Sketch {
            describe(around).iter().for_each(|text| code.comment(text));
            code.append(plain);
            return Ok(());
        } else if around.reduced.iter().any(|array| scop[*array].rank() > 0) {
            code.append(&self.through_scalar(plain)?.unwrap_or_else(|| plain.clone()));
            return Ok(());
        }
        let clauses = around.reduced.iter().map(|array| self.clause(*array, self.printer.layouts.variable(*array)));
        let Some(reductions) = clauses.collect::<Option<String>>() else {
            code.append(plain);
            return Ok(());
        };
        let is_innermost = !self.node.children().into_iter().any(Node::has_loop);
        let mut serial = Code::default();
        match around.mode {
            Mode::Sequential => {}
            _ if !is_innermost => {}
            _ if reductions.is_empty() => serial.line("TW_INDEPENDENT"),
            _ if *dialect == Dialect::OpenMp => serial.line(format!("#pragma omp simd{reductions}")),
            _ => {}
        }
        serial.append(plain);
        if around.mode != Mode::Parallel || *dialect != Dialect::OpenMp {
            code.append(&serial);
            return Ok(());
        }
        let worth = format!("TW_WORTH_THREADS({})", work(scop, around, self.outer)?);
        let sharing = match around.role {
            Role::Points if is_innermost => "simd schedule(static)",
            // A thread gets the same rows each time round the outer loop, and finds them in its cache.
            Role::Points if self.outer > 0 => "schedule(static)",
            Role::Points => "schedule(guided)",
            _ => "schedule(dynamic)",
        };
        // Even a parallel region of one thread costs too much to enter over and over.
        let has_twin = self.outer > 0 || is_innermost;
        let condition = if has_twin { String::new() } else { format!(" if ({worth})") };
        let mut threaded = Code::of(format!("#pragma omp parallel for {sharing}{reductions}{condition}"));
        threaded.append(plain);
        if has_twin {
            code.if_else(&worth, &threaded, &serial)
        } else {
            code.append(&threaded)
        }
        Ok(())
    }

    /// `None` unless all that the loop does with the array is one kind of reduction. Statements that
    /// never run together have no dependence, and yet would share the clause.
    fn clause(&self, array: ArrayId, variable: &str) -> Option<String> {
        let scop = self.printer.scop;
        let inside = scop.accesses_to(array).filter(|(id, _)| self.around.iteration.contains_key(id));
        let reduction =
            |id: StatementId| scop[id].reduction.filter(|it| scop[id].accesses[it.accumulator].array == array);
        let operator = inside.map(|(id, _)| reduction(id).map(|it| it.operator)).all_equal_value().ok()??;
        Some(format!(" reduction({} : {variable})", symbol(operator)))
    }

    /// A reduction into one element of an array, which OpenMP can vectorise only as a scalar.
    fn through_scalar(&self, plain: &Code) -> Result<Option<Code>> {
        let (Printer { scop, layouts, dialect, .. }, id) = (self.printer, self.leaf.statement);
        let Node::For { iterator, first, condition, body, .. } = self.node else { return Ok(None) };
        let (Node::Instance { coordinates, .. }, Dialect::OpenMp) = (&**body, dialect) else { return Ok(None) };
        let Some(accumulator) = scop[id].reduction.map(|it| it.accumulator) else { return Ok(None) };
        let array = scop[id].accesses[accumulator].array;
        let element = |array, subscripts: &[Expr]| layouts.element(array, subscripts);
        let instance =
            Instance { domain: &self.leaf.instances, accesses: &scop[id].accesses, coordinates, element: &element };
        let cell = instance.operand(&Operand::Access(accumulator), scop[array].element)?;
        if Code::of(&cell).identifiers().contains(iterator.as_str()) {
            return Ok(None);
        }
        let Some(clause) = self.clause(array, "tw_partial") else { return Ok(None) };
        let mut inner = Code::of(format!("{} tw_partial = {cell};", scop[array].element.spelling()));
        inner.line(format!("#pragma omp simd{clause}"));
        inner.append(&plain.with_operand(&cell, "tw_partial"));
        inner.line(format!("{cell} = tw_partial;"));
        let runs = index::substitute(condition, std::slice::from_ref(iterator), std::slice::from_ref(first));
        let mut whole = Code::default();
        whole.block(&format!("if ({})", index::to_c(&runs)), &inner);
        Ok(Some(whole))
    }
}

fn symbol(operator: ReductionOp) -> &'static str {
    ["+", "*", "min", "max", "&", "|", "^"][operator as usize]
}

fn describe(around: &Loop) -> Option<String> {
    let role = match around.role {
        Role::Points | Role::Unrolled => None,
        Role::Tiles(size) => Some(format!("tiles of {size}")),
        Role::Wavefronts => Some("wavefronts of tiles".to_owned()),
        Role::Interleaved(rows) => Some(format!("groups of {rows} interleaved rows")),
    };
    let mode = [None, Some("parallel"), Some("vectorised")][around.mode as usize];
    Some(role.iter().map(String::as_str).chain(mode).join(", ")).filter(|text| !text.is_empty())
}

/// About how many instances one run of the loop has: the box around its deepest statement,
/// less that statement's `outer` loops.
fn work(scop: &Scop, around: &Loop, outer: usize) -> Result<String> {
    let statements = around.iteration.keys().filter(|id| id.0 < scop.statements.len()).map(|id| &scop[*id]);
    let Some(deepest) = statements.max_by_key(|statement| statement.iterators.len()) else {
        return Ok("1e9".to_owned());
    };
    let (hull, mut factors) = (deepest.domain.remove_divs()?.hull()?, Vec::new());
    for position in outer.min(deepest.iterators.len().saturating_sub(1))..deepest.iterators.len() {
        let Range { first, last } =
            Range::of_coordinate(if hull.is_bounded()? { &hull } else { &deepest.domain }, position)?;
        let length = last.sub(&first)?.plus(1)?;
        factors
            .extend(length.pieces()?.first().map(|(_, piece)| Expr::of_function(piece, &Set::always()?)).transpose()?);
    }
    // A loop inside the statement makes each instance a good deal more work.
    let weight = if deepest.body.iter().any(tilewright_model::Stmt::has_loop) { "16.0" } else { "1.0" };
    Ok([weight.to_owned()].into_iter().chain(factors.iter().map(index::to_c_operand)).join(" * "))
}
