//! The table `tw_arrays`, and code that finds which subscripts a region uses at the run's sizes.
//!
//! The used subscripts of each dimension are kept as a range, which starts empty and is widened
//! for each convex piece of the set that the model gives. For `{ [i] : 1 <= i < n - 1 }`:
//!
//! ```c
//! tw_reach(&tw_arrays[0].used[0], 1, n - 2);
//! ```

use tilewright_c::{self as c, Expr, Initializer, Stmt, Type, call, field};
use tilewright_isl::Set;
use tilewright_isl::ast::{Expr as Index, Node};
use tilewright_model::{self as model, ArrayId, Range, Result, Scop};

use crate::layout::described;
use crate::loops::counter;

/// The members of `tw_array` in their order, which an initializer must keep in C++.
const MEMBERS: [&str; 7] = [
    "base", "bytes", "rank", "pointers", "written", "object", "stride",
];

/// Declares the table, with empty ranges. `fields` gives an array's further initializers.
pub fn declare(scop: &Scop, mut fields: impl FnMut(ArrayId) -> Vec<Initializer>) -> Vec<Stmt> {
    let mut rows = Vec::new();
    for id in described(scop) {
        let array = &scop[id];
        let mut row = vec![
            field("bytes", Type::Data(array.element).size()),
            field("rank", array.rank()),
        ];
        if scop.is_written(id) {
            row.push(field("written", 1));
        }
        row.extend(fields(id));
        row.sort_by_key(|given| {
            MEMBERS
                .iter()
                .position(|member| given.member.as_deref() == Some(member))
        });
        rows.push(Initializer::from(c::record(row)).with_comment(&array.name));
    }
    let count = rows.len();
    let table = Type::named("tw_array").array();
    vec![
        c::variable(table, "tw_arrays", Expr::List(rows)),
        call!("tw_start_ranges", "tw_arrays", count).into(),
    ]
}

/// Statements that widen `tw_range`s, grouped by the condition under which they apply.
#[derive(Default)]
pub struct Widenings(Vec<Guarded>);

struct Guarded {
    condition: Expr,
    body: Vec<Stmt>,
}

/// Under `condition`, the least and the greatest integer of a set. They cross where it has none.
struct Ends {
    condition: Index,
    first: Index,
    last: Index,
}

impl Ends {
    /// Of a convex set of integers. `None` if it is empty at all sizes.
    fn of(values: &Set) -> Result<Option<Ends>> {
        if values.is_empty()? {
            return Ok(None);
        }
        if let Some(ends) = Ends::from_constraints(values)? {
            return Ok(Some(ends));
        }
        let exists = values.params()?.compute_divs()?.coalesce()?;
        let Range { first, last } = Range::of_coordinate(values, 0)?;
        let context = exists.remove_divs()?.hull()?;
        Ok(Some(Ends {
            first: Index::of_function_on(&first, &exists, &context)?,
            last: Index::of_function_on(&last, &exists, &context)?,
            condition: Index::of_condition(&exists, &Set::always()?)?,
        }))
    }

    /// A polyhedron's constraints are its bounds. isl would first work out at which sizes each of
    /// them is the tightest, which is far slower.
    fn from_constraints(values: &Set) -> Result<Option<Ends>> {
        let (condition, only_loop) = match Node::scan_polyhedron(values, &[counter(0)])? {
            None => return Ok(None),
            Some(Node::If {
                condition, then, ..
            }) => (condition, *then),
            Some(only_loop) => (Index::Integer(1), only_loop),
        };
        let Node::For {
            iterator,
            first,
            condition: test,
            ..
        } = only_loop
        else {
            return Ok(None);
        };
        Ok(test.last_value(&iterator).map(|last| Ends {
            condition,
            first,
            last,
        }))
    }
}

impl Widenings {
    /// Widens `range` to hold a set of integers.
    pub fn add(&mut self, range: Expr, values: &Set) -> Result<()> {
        for piece in values.pieces()? {
            let Some(ends) = Ends::of(&piece)? else {
                continue;
            };
            let widen = call!("tw_reach", range.clone().address(), ends.first, ends.last).into();
            let condition = Expr::from(ends.condition);
            match self.0.iter_mut().find(|group| group.condition == condition) {
                Some(group) => group.body.push(widen),
                None => self.0.push(Guarded {
                    condition,
                    body: vec![widen],
                }),
            }
        }
        Ok(())
    }

    pub fn into_statements(self) -> Vec<Stmt> {
        let mut statements = Vec::new();
        for Guarded { condition, body } in self.0 {
            if condition.is_integer(1) {
                statements.extend(body);
            } else {
                statements.push(c::if_then(condition, body));
            }
        }
        statements
    }
}

/// For each assumption that the sizes break, the statement that `refuse` makes of the reason.
pub fn test_assumptions(scop: &Scop, refuse: impl Fn(&str) -> Stmt) -> Result<Vec<Stmt>> {
    let mut tests = Vec::new();
    for assumption in &scop.assumptions {
        let is_broken = Index::of_condition(&assumption.broken.compute_divs()?, &Set::always()?)?;
        let refusal = refuse(&format!("it is not so that {}", assumption.claim));
        tests.push(c::if_then(is_broken.into(), vec![refusal]));
    }
    Ok(tests)
}

/// NumPy's letter for the kind of a number.
pub fn number_kind(ty: model::Type) -> char {
    match ty {
        model::Type::Bool => 'b',
        _ if ty.is_unsigned() => 'u',
        _ if ty.is_integer() => 'i',
        _ => 'f',
    }
}
