//! Vectors along the diagonals of a [table](Table).
//!
//! The cells of a diagonal are independent, but each lies in another row. So a few diagonals at a
//! time are computed in a small buffer, in which the cells of one diagonal follow each other:
//!
//! ```c
//! for (long tw_first = tw_left; tw_first <= tw_right; tw_first += 64) {
//!   int tw_diagonals0[66 * 33];
//!   /* Copy in the row above and the diagonals before. */
//!   /* For each diagonal, in vectors: its cells. */
//!   /* Copy out, row by row. */
//! }
//! ```

use tilewright_c::lower::Subscript;
use tilewright_c::{self as c, Stmt, Type, call, name};
use tilewright_isl::{Dim, PwAff, Set, Space};
use tilewright_model::{Access, Leaf, Loop, Range, Result, Scop, Table, Tree};

use crate::fold::{Diagonals, LEFT, RIGHT};
use crate::layout::{Layouts, Skewed};
use crate::loops::Scan;

/// The diagonals in a buffer. With 32 rows, three such buffers still fit the first cache.
const WIDTH: i64 = 64;
/// The first and the last of them.
const FIRST: &str = "tw_first";
const LAST: &str = "tw_last";

/// The full diagonals of a group of rows, from `FIRST` to `LAST`.
pub struct Strip<'a> {
    scop: &'a Scop,
    tables: Vec<Table>,
    rows: i64,
    pub tree: Tree,
    /// Those of the processor, except that the tables lie in their buffers.
    pub layouts: Layouts<'a>,
}

impl<'a> Strip<'a> {
    /// `group` names the number of the group. `None` if the loops do not fill tables.
    pub fn of(
        scop: &'a Scop,
        layouts: &Layouts<'a>,
        diagonals: &Diagonals,
        group: &str,
    ) -> Result<Option<Self>> {
        let Tree::Loop(along_diagonals, inner) = &diagonals.full else {
            return Ok(None);
        };
        let Tree::Loop(rows, body) = &**inner else {
            return Ok(None);
        };
        let columns = along_diagonals.map(|id, diagonal| diagonal.sub(rows.of(id)))?;
        let Some(tables) = Table::all(scop, [rows, &columns], body)? else {
            return Ok(None);
        };
        if tables
            .iter()
            .any(|table| !layouts.has_dense_rows(table.array))
        {
            return Ok(None);
        }
        let mut layouts = layouts.clone();
        for (number, table) in tables.iter().enumerate() {
            let [row, column] = table.offsets;
            let skewed = Skewed {
                buffer: buffer_name(number),
                first_row: name(group) * diagonals.rows - (table.rows_back - row),
                first_diagonal: name(FIRST) - (table.diagonals_back - row - column),
                row_length: diagonals.rows + table.rows_back,
            };
            layouts.skew(table.array, skewed);
        }
        Ok(Some(Strip {
            scop,
            tables,
            rows: diagonals.rows,
            tree: from_first_to_last(&diagonals.full, along_diagonals)?,
            layouts,
        }))
    }

    /// What is known inside the loop over strips.
    pub fn context(&self) -> Result<Set> {
        let ends = [LEFT, FIRST, LAST, RIGHT].map(parameter);
        let mut context = Set::always()?;
        for pair in ends.windows(2) {
            let (before, after) = (pair[0].clone()?, pair[1].clone()?);
            context = context.intersect(&after.sub(&before)?.non_negative_set()?.params()?)?;
        }
        Ok(context)
    }

    /// The loop over strips. `compute` runs one, and `outside` is where the tables really lie.
    pub fn all_strips(
        &self,
        compute: Vec<Stmt>,
        outside: &Layouts,
        scan: &Scan,
        context: &Set,
    ) -> Result<Stmt> {
        let mut buffers = Vec::new();
        let mut copy_in = vec![c::comment("The cells above and before these diagonals.")];
        let mut copy_out = vec![c::comment("Back into the rows.")];
        for (number, table) in self.tables.iter().enumerate() {
            let length = (WIDTH + table.diagonals_back) * (self.rows + table.rows_back);
            let ty = Type::Data(self.scop[table.array].element).array_of(length as usize);
            buffers.push(c::declare(ty, buffer_name(number)).into());

            let [read, written] = self.elements(table)?;
            let halo = read.subtract(&written)?.coalesce()?;
            copy_in.extend(scan.points(&halo, context, |element| {
                let element = Subscript::all_affine(element);
                let [to, from] =
                    [&self.layouts, outside].map(|layouts| layouts.element(table.array, &element));
                Ok(vec![to.assign(from).into()])
            })?);
            copy_out.extend(self.copy_out(table, &written, outside, scan, context)?);
        }
        let last = c::constant(LAST, call!("tw_min", name(FIRST) + (WIDTH - 1), RIGHT));
        let strips = c::For {
            start: c::variable(Type::LONG, FIRST, LEFT),
            condition: name(FIRST).at_most(RIGHT),
            step: name(FIRST).assign(name(FIRST) + WIDTH),
            body: [vec![last], buffers, copy_in, compute, copy_out].concat(),
            execution: c::Execution::InOrder,
        };
        Ok(strips.into())
    }

    /// One call for each row of the `written` elements.
    fn copy_out(
        &self,
        table: &Table,
        written: &Set,
        outside: &Layouts,
        scan: &Scan,
        context: &Set,
    ) -> Result<Vec<Stmt>> {
        let starts_of_rows = written
            .identity()?
            .project_out(Dim::In, 1, 1)?
            .lexmin()?
            .range()?;
        let bytes = Type::Data(self.scop[table.array].element).size();
        scan.points(&starts_of_rows, context, |start| {
            let start = Subscript::all_affine(start);
            let [to, from] = [outside, &self.layouts]
                .map(|layouts| layouts.element(table.array, &start).address());
            let count = name(LAST) - name(FIRST) + 1;
            let distance = self.rows + table.rows_back;
            Ok(vec![
                call!("tw_gather_row", to, from, count, distance, bytes.clone()).into(),
            ])
        })
    }

    /// The table's elements that one strip reads, and those that it writes.
    fn elements(&self, table: &Table) -> Result<[Set; 2]> {
        let none = self.scop[table.array].space()?.empty()?;
        let [mut read, mut written] = [none.clone(), none];
        for leaf in self.tree.leaves() {
            for access in self.scop.shared_accesses(leaf.statement) {
                if access.array != table.array {
                    continue;
                }
                let reached = self.reached(leaf, access)?;
                let all = if access.writes() {
                    &mut written
                } else {
                    &mut read
                };
                *all = all.union(&reached)?.coalesce()?;
            }
        }
        Ok([read, written])
    }

    /// The strip lies inside the domain, whose bounds would only clutter the loops that copy.
    fn reached(&self, leaf: &Leaf, access: &Access) -> Result<Set> {
        let domain = &self.scop[leaf.statement].domain;
        Ok(leaf
            .instances
            .apply(&access.relation.gist_domain(domain)?)?)
    }
}

fn buffer_name(number: usize) -> String {
    format!("tw_diagonals{number}")
}

fn parameter(name: &str) -> tilewright_isl::Result<PwAff> {
    PwAff::parameter(&Space::unit()?, name)
}

fn from_first_to_last(full: &Tree, diagonals: &Loop) -> Result<Tree> {
    let range = Range {
        first: parameter(FIRST)?,
        last: parameter(LAST)?,
    };
    let wanted = range.constrain(&Space::anonymous(1)?, 0)?;
    full.filter(&mut |leaf| {
        let iterations = leaf.iterations([diagonals])?;
        Ok(Some(iterations.intersect_range(&wanted)?.domain()?))
    })
}
