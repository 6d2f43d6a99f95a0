//! The table `tw_arrays`: each array's layout and the subscripts that the region uses.

use itertools::Itertools;
use tilewright_isl::Set;
use tilewright_isl::ast::{Expr, Node};
use tilewright_model::{ArrayId, Range, Result, Scop, Type};

use crate::code::Code;
use crate::index;
use crate::layout::described;
use crate::loops::counter;

/// Declares the table. `fields` gives an array's further initialisers.
pub fn declare(scop: &Scop, mut fields: impl FnMut(ArrayId) -> Vec<String>, code: &mut Code) {
    let mut rows = Code::default();
    for id in described(scop) {
        let array = &scop[id];
        let own = [
            format!(".bytes = sizeof({})", array.element.spelling()),
            format!(".rank = {}", array.rank()),
        ];
        let written = scop.is_written(id).then(|| ".written = 1".to_owned());
        rows.comment(&array.name);
        rows.line(format!(
            "{{{}}},",
            own.into_iter().chain(written).chain(fields(id)).join(", ")
        ));
    }
    code.line("tw_array tw_arrays[] = {");
    code.indented(&rows);
    code.line("};");
    code.line(format!(
        "tw_start_ranges(tw_arrays, {});",
        described(scop).count()
    ));
}

/// Statements that widen `tw_range`s, grouped by the condition under which they apply.
#[derive(Default)]
pub struct Reaches(Vec<(String, Code)>);

/// A condition on the sizes, and under it the least and the greatest integer of a convex set. The two may cross
/// where it has none. `None` if it never has any.
fn ends(values: &Set) -> Result<Option<(Expr, [Expr; 2])>> {
    if values.is_empty()? {
        return Ok(None);
    }
    // Its constraints are its bounds. isl would first work out at which sizes each of them is the tightest.
    if let Some(scan) = Node::scan_polyhedron(values, &[counter(0)])? {
        let (condition, only_loop) = match scan {
            Node::If {
                condition, then, ..
            } => (condition, *then),
            only_loop => (Expr::Integer(1), only_loop),
        };
        if let Node::For {
            iterator,
            first,
            condition: test,
            ..
        } = only_loop
            && let Some(last) = test.last_value(&iterator)
        {
            return Ok(Some((condition, [first, last])));
        }
    }
    let exists = values.params()?.compute_divs()?.coalesce()?;
    let Range { first, last } = Range::of_coordinate(values, 0)?;
    let context = exists.remove_divs()?.hull()?;
    let ends = [
        Expr::of_function_on(&first, &exists, &context)?,
        Expr::of_function_on(&last, &exists, &context)?,
    ];
    Ok(Some((Expr::of_condition(&exists, &Set::always()?)?, ends)))
}

impl Reaches {
    /// Widens `range` to hold a set of integers.
    pub fn add(&mut self, range: &str, values: &Set) -> Result<()> {
        for piece in values.pieces()? {
            let Some((condition, [first, last])) = ends(&piece)? else {
                continue;
            };
            let line = format!(
                "tw_reach(&{range}, {}, {});",
                index::to_c(&first),
                index::to_c(&last)
            );
            let condition = index::to_c(&condition);
            match self.0.iter_mut().find(|(known, _)| *known == condition) {
                Some((_, lines)) => lines.line(line),
                None => self.0.push((condition, Code::of(line))),
            }
        }
        Ok(())
    }

    pub fn print(&self, code: &mut Code) {
        for (condition, lines) in &self.0 {
            if condition == "1" {
                code.append(lines)
            } else {
                code.governed(&format!("if ({condition})"), lines)
            }
        }
    }
}

/// Has `refuse` end the function for each assumption that the sizes break.
pub fn test_assumptions(
    scop: &Scop,
    refuse: impl Fn(&str) -> String,
    code: &mut Code,
) -> Result<()> {
    for assumption in &scop.assumptions {
        let broken = index::to_c(&Expr::of_condition(
            &assumption.broken.compute_divs()?,
            &Set::always()?,
        )?);
        code.governed(
            &format!("if ({broken})"),
            &Code::of(refuse(&format!("it is not so that {}", assumption.claim))),
        );
    }
    Ok(())
}

/// NumPy's letter for the kind of a number.
pub fn number_kind(ty: Type) -> char {
    match ty {
        Type::Bool => 'b',
        _ if ty.is_unsigned() => 'u',
        _ if ty.is_integer() => 'i',
        _ => 'f',
    }
}
