//! The tables of a dynamic program in which each cell follows from a few cells above and before it.
//!
//! ```text
//! H[i][j] = max(H[i - 1][j - 1] + score, H[i - 1][j] - gap, H[i][j - 1] - gap)
//! ```
//!
//! The cells of a diagonal `i + j` are independent, and read only the last few diagonals.

use tilewright_isl::PwAff;

use crate::access::{Access, Write};
use crate::error::Result;
use crate::ids::{ArrayId, StatementId};
use crate::scop::Scop;
use crate::tree::{Loop, Tree};

/// The farthest that a cell's operand may lie, in rows and in columns.
const FARTHEST: i64 = 4;

/// A matrix whose subscripts are the row and the column, each plus a constant.
#[derive(Debug, Clone)]
pub struct Table {
    pub array: ArrayId,
    /// Those constants, in the element that an iteration writes.
    pub offsets: [i64; 2],
    /// The most rows, and the most diagonals, by which a read lies before that element.
    pub rows_back: i64,
    pub diagonals_back: i64,
}

impl Table {
    /// All arrays that `body` writes, scalars aside. `None` unless each is a table over these rows
    /// and columns. Each iteration must set its own cell before it reads it, and may otherwise read
    /// only cells above and before it.
    pub fn all(scop: &Scop, loops: [&Loop; 2], body: &Tree) -> Result<Option<Vec<Table>>> {
        let mut accesses = Vec::new();
        for leaf in body.leaves() {
            let shared = scop.shared_accesses(leaf.statement);
            accesses.extend(shared.map(|access| (leaf.statement, access)));
        }
        let mut tables: Vec<Table> = Vec::new();
        for (_, write) in &accesses {
            let is_known = tables.iter().any(|table| table.array == write.array);
            if !write.writes() || write.subscripts.is_empty() || is_known {
                continue;
            }
            let mut of_array = accesses.clone();
            of_array.retain(|(_, access)| access.array == write.array);
            match Table::of(scop, loops, &of_array)? {
                Some(table) => tables.push(table),
                None => return Ok(None),
            }
        }
        if tables.is_empty() {
            return Ok(None);
        }
        Ok(Some(tables))
    }

    fn of(
        scop: &Scop,
        loops: [&Loop; 2],
        accesses: &[(StatementId, &Access)],
    ) -> Result<Option<Table>> {
        let is_sure =
            |(_, access): &&(_, &Access)| access.write == Write::Must && !access.conditional;
        let Some(&(writer, cell)) = accesses.iter().find(is_sure) else {
            return Ok(None);
        };
        let Some(own) = offsets(loops, writer, cell)? else {
            return Ok(None);
        };
        if !scop[writer].domain.is_subset(&cell.relation.domain()?)? {
            return Ok(None);
        }
        let mut table = Table {
            array: cell.array,
            offsets: own,
            rows_back: 0,
            diagonals_back: 0,
        };
        for &(statement, access) in accesses {
            let Some([row, column]) = offsets(loops, statement, access)? else {
                return Ok(None);
            };
            let (up, left) = (own[0] - row, own[1] - column);
            let is_near = (0..=FARTHEST).contains(&up) && (0..=FARTHEST).contains(&left);
            let is_own = up == 0 && left == 0;
            let sees_old_value = access.reads() && access.exposed && statement <= writer;
            if !is_near || is_own && sees_old_value || !is_own && access.writes() {
                return Ok(None);
            }
            table.rows_back = table.rows_back.max(up);
            table.diagonals_back = table.diagonals_back.max(up + left);
        }
        Ok(Some(table))
    }
}

/// By how much the subscripts of a matrix differ from the row and the column, if that is constant.
fn offsets(loops: [&Loop; 2], statement: StatementId, access: &Access) -> Result<Option<[i64; 2]>> {
    let subscripts: Vec<&PwAff> = access.affine_subscripts().collect();
    let ([row, column], 2) = (&subscripts[..], access.subscripts.len()) else {
        return Ok(None);
    };
    let from_row = row.sub(loops[0].of(statement))?.as_constant()?;
    let from_column = column.sub(loops[1].of(statement))?.as_constant()?;
    Ok(from_row.zip(from_column).map(<[i64; 2]>::from))
}
