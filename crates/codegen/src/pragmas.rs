//! What makes a loop run on threads or in vector lanes.

use itertools::Itertools;
use tilewright_isl::Set;
use tilewright_isl::ast::{Expr, Node};
use tilewright_model::{
    ArrayId, Leaf, Loop, Mode, Operand, Range, ReductionOp, Result, Role, Scop, StatementId, Type,
};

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
        let Printer { scop, dialect, .. } = self.printer;
        let around = self.around;
        if *dialect == Dialect::Sketch {
            describe(around).iter().for_each(|text| code.comment(text));
            code.append(plain);
            return Ok(());
        } else if around.reduced.iter().any(|array| scop[*array].rank() > 0) {
            code.append(&self.through_scalar(plain)?.unwrap_or_else(|| plain.clone()));
            return Ok(());
        }
        let clauses = around
            .reduced
            .iter()
            .map(|array| self.clause(*array, self.printer.layouts.variable(*array)));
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
            _ if *dialect == Dialect::OpenMp => {
                serial.line(format!("#pragma omp simd{reductions}"))
            }
            _ => {}
        }
        serial.append(plain);
        let mut whole = match around.mode {
            Mode::Parallel if *dialect == Dialect::OpenMp => {
                self.threaded(plain, serial, &reductions, is_innermost)?
            }
            _ => serial,
        };
        if *dialect == Dialect::OpenMp {
            for array in around
                .reduced
                .iter()
                .filter(|array| self.partial_type(**array) != scop[**array].element)
            {
                whole = self.with_unsigned_copy(*array, &whole);
            }
        }
        code.append(&whole);
        Ok(())
    }

    /// The loop on threads where that pays, and otherwise `serial`.
    fn threaded(
        &self,
        plain: &Code,
        serial: Code,
        reductions: &str,
        is_innermost: bool,
    ) -> Result<Code> {
        let worth = format!(
            "TW_WORTH_THREADS({})",
            work(self.printer.scop, self.around, self.outer)?
        );
        let sharing = match self.around.role {
            Role::Points if is_innermost => "simd schedule(static)",
            // A thread gets the same rows each time round the outer loop, and finds them in its cache.
            Role::Points if self.outer > 0 => "schedule(static)",
            Role::Points => "schedule(guided)",
            _ => "schedule(dynamic)",
        };
        let clauses = format!("{sharing}{reductions}");
        let mut code = Code::default();
        // Even a parallel region of one thread costs too much to enter over and over.
        if self.outer > 0 || is_innermost {
            code.if_else(&worth, &on_threads(plain, &clauses, None), &serial);
        } else {
            code.block("", &on_threads(plain, &clauses, Some(&worth)));
        }
        Ok(code)
    }

    /// The one operator with which the loop's statements reduce into the array, if they do nothing else with it.
    /// Statements that never run together have no dependence, and yet would share the clause.
    fn operator(&self, array: ArrayId) -> Option<ReductionOp> {
        let scop = self.printer.scop;
        let inside = scop
            .accesses_to(array)
            .filter(|(id, _)| self.around.iteration.contains_key(id));
        let reduction = |id: StatementId| {
            scop[id]
                .reduction
                .filter(|it| scop[id].accesses[it.accumulator].array == array)
        };
        inside
            .map(|(id, _)| reduction(id).map(|it| it.operator))
            .all_equal_value()
            .ok()?
    }

    fn clause(&self, array: ArrayId, variable: &str) -> Option<String> {
        Some(format!(
            " reduction({} : {variable})",
            symbol(self.operator(array)?)
        ))
    }

    fn partial_type(&self, array: ArrayId) -> Type {
        let ty = self.printer.scop[array].element;
        self.operator(array)
            .map_or(ty, |operator| operator.partial_type(ty))
    }

    /// The loop with a variable of the scalar's name in which OpenMP can join the partial results without overflow.
    fn with_unsigned_copy(&self, scalar: ArrayId, whole_loop: &Code) -> Code {
        let name = self.printer.layouts.variable(scalar);
        let ty = self.partial_type(scalar).spelling();
        let mut inner = Code::of(format!("{ty} {name} = tw_total;"));
        inner.append(whole_loop);
        inner.line(format!("tw_total = {name};"));
        let mut outer = Code::default();
        outer.comment(
            "Partial results may overflow where the original's did not, so they wrap around.",
        );
        outer.line(format!("{ty} tw_total = {name};"));
        outer.block("", &inner);
        outer.line(format!("{name} = tw_total;"));
        let mut code = Code::default();
        code.block("", &outer);
        code
    }

    /// A reduction into one element of an array, which OpenMP can vectorise only as a scalar.
    fn through_scalar(&self, plain: &Code) -> Result<Option<Code>> {
        let Printer {
            scop,
            layouts,
            dialect,
            ..
        } = self.printer;
        let id = self.leaf.statement;
        let Node::For {
            iterator,
            first,
            condition,
            body,
            ..
        } = self.node
        else {
            return Ok(None);
        };
        let (Node::Instance { coordinates, .. }, Dialect::OpenMp) = (&**body, dialect) else {
            return Ok(None);
        };
        let Some(accumulator) = scop[id].reduction.map(|it| it.accumulator) else {
            return Ok(None);
        };
        let array = scop[id].accesses[accumulator].array;
        let element = |array, subscripts: &[Expr]| layouts.element(array, subscripts);
        let instance = Instance {
            domain: &self.leaf.instances,
            accesses: &scop[id].accesses,
            coordinates,
            element: &element,
        };
        let cell = instance.operand(&Operand::Access(accumulator), scop[array].element)?;
        if Code::of(&cell).identifiers().contains(iterator.as_str()) {
            return Ok(None);
        }
        let Some(clause) = self.clause(array, "tw_partial") else {
            return Ok(None);
        };
        let mut inner = Code::of(format!(
            "{} tw_partial = {cell};",
            self.partial_type(array).spelling()
        ));
        inner.line(format!("#pragma omp simd{clause}"));
        inner.append(&plain.with_operand(&cell, "tw_partial"));
        inner.line(format!("{cell} = tw_partial;"));
        let runs = index::substitute(
            condition,
            std::slice::from_ref(iterator),
            std::slice::from_ref(first),
        );
        let mut whole = Code::default();
        whole.block(&format!("if ({})", index::to_c(&runs)), &inner);
        Ok(Some(whole))
    }
}

/// Statements that share the loop among threads, which round as their caller does.
pub fn on_threads(plain: &Code, clauses: &str, condition: Option<&str>) -> Code {
    let mut thread = Code::of("const long tw_own_rounding = tw_round_as(tw_callers_rounding);");
    thread.line(format!("#pragma omp for {clauses} nowait"));
    thread.append(plain);
    thread.line("tw_round_as(tw_own_rounding);");
    let mut code = Code::of("const long tw_callers_rounding = tw_rounding();");
    code.line(condition.map_or("#pragma omp parallel".to_owned(), |it| {
        format!("#pragma omp parallel if ({it})")
    }));
    code.block("", &thread);
    code
}

pub fn symbol(operator: ReductionOp) -> &'static str {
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
    let statements = around
        .iteration
        .keys()
        .filter(|id| id.0 < scop.statements.len())
        .map(|id| &scop[*id]);
    let Some(deepest) = statements.max_by_key(|statement| statement.iterators.len()) else {
        return Ok("1e9".to_owned());
    };
    let hull = deepest.domain.remove_divs()?.hull()?;
    let mut factors = Vec::new();
    for position in outer.min(deepest.iterators.len().saturating_sub(1))..deepest.iterators.len() {
        let Range { first, last } = Range::of_coordinate(
            if hull.is_bounded()? {
                &hull
            } else {
                &deepest.domain
            },
            position,
        )?;
        let length = last.sub(&first)?.plus(1)?;
        factors.extend(
            length
                .pieces()?
                .first()
                .map(|(_, piece)| Expr::of_function(piece, &Set::always()?))
                .transpose()?,
        );
    }
    // A loop inside the statement makes each instance a good deal more work.
    let weight = if deepest.body.iter().any(tilewright_model::Stmt::has_loop) {
        "16.0"
    } else {
        "1.0"
    };
    Ok([weight.to_owned()]
        .into_iter()
        .chain(factors.iter().map(index::to_c_operand))
        .join(" * "))
}
