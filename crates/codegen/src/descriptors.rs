//! The table `tw_arrays`: each array's layout and the subscripts that the region uses.

use itertools::Itertools;
use tilewright_isl::Set;
use tilewright_isl::ast::Expr;
use tilewright_model::{ArrayId, Range, Result, Scop, Type};

use crate::code::Code;
use crate::index;
use crate::layout::described;

/// Declares the table. `fields` gives an array's further initialisers.
pub fn declare(scop: &Scop, mut fields: impl FnMut(ArrayId) -> Vec<String>, code: &mut Code) {
    let mut rows = Code::default();
    for id in described(scop) {
        let array = &scop[id];
        let own = [format!(".bytes = sizeof({})", array.element.spelling()), format!(".rank = {}", array.rank())];
        let written = scop.is_written(id).then(|| ".written = 1".to_owned());
        rows.comment(&array.name);
        rows.line(format!("{{{}}},", own.into_iter().chain(written).chain(fields(id)).join(", ")));
    }
    code.line("tw_array tw_arrays[] = {");
    code.indented(&rows);
    code.line("};");
    code.line(format!("tw_start_ranges(tw_arrays, {});", described(scop).count()));
}

/// Statements that widen `tw_range`s, grouped by the condition under which they apply.
#[derive(Default)]
pub struct Reaches(Vec<(String, Code)>);

impl Reaches {
    /// Widens `range` to hold a set of integers.
    pub fn add(&mut self, range: &str, values: &Set) -> Result<()> {
        for piece in values.pieces()? {
            let (exists, Range { first, last }) =
                (piece.params()?.compute_divs()?.coalesce()?, Range::of_coordinate(&piece, 0)?);
            if exists.is_empty()? {
                continue;
            }
            let context = exists.remove_divs()?.hull()?;
            let bound =
                |end: &tilewright_isl::PwAff| Expr::of_function_on(end, &exists, &context).map(|it| index::to_c(&it));
            let line = format!("tw_reach(&{range}, {}, {});", bound(&first)?, bound(&last)?);
            let condition = index::to_c(&Expr::of_condition(&exists, &Set::always()?)?);
            match self.0.iter_mut().find(|(known, _)| *known == condition) {
                Some((_, lines)) => lines.line(line),
                None => self.0.push((condition, Code::of(line))),
            }
        }
        Ok(())
    }

    pub fn print(&self, code: &mut Code) {
        for (condition, lines) in &self.0 {
            if condition == "1" { code.append(lines) } else { code.governed(&format!("if ({condition})"), lines) }
        }
    }
}

/// Has `refuse` end the function for each assumption that the sizes break.
pub fn test_assumptions(scop: &Scop, refuse: impl Fn(&str) -> String, code: &mut Code) -> Result<()> {
    for assumption in &scop.assumptions {
        let broken = index::to_c(&Expr::of_condition(&assumption.broken.compute_divs()?, &Set::always()?)?);
        code.governed(&format!("if ({broken})"), &Code::of(refuse(&format!("it is not so that {}", assumption.claim))));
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
