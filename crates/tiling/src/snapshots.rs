//! Several steps of a pivoting nest on each row, while that row is in the cache.
//!
//! In step `k` of Floyd-Warshall every row reads row `k`, the *pivot*, and later steps overwrite
//! that. So no row can run ahead, and each step streams the whole matrix. With *snapshots* of the
//! pivot, before and after its own update, a block of steps needs just one pass:
//!
//! ```text
//! for each block of k:
//!   for k: P[0][k] = D[k];  update the rows of the block;  P[1][k] = D[k] once it is updated
//!   for each other row i, in parallel:  for k:  D[i][j] = f(D[i][j], D[i][k], P[i > k][k][j])
//! ```
//!
//! Each update sees the very values that it sees in the original. So unlike the usual blocked
//! algorithm, this needs nothing of the operation, and also holds with negative cycles.

use tilewright_isl::{PwAff, Set};
use tilewright_model::verify::Program;
use tilewright_model::{
    Access, Array, ArrayId, Error, Expr, ExprKind, Leaf, Loop, Mark, Mode, Operand, Result, Scop,
    Statement, StatementId, Stmt, Storage, Subscript, Tree,
};

use crate::constraints::Constraints;
use crate::in_order::mark_nests;
use crate::options::{Input, Options, Strategy};
use crate::pivots::split_at_pivots;
use crate::place::Place;
use crate::rationale::Rationale;
use crate::search::tile;

/// The steps of a block. Their snapshots should fit the second-level cache.
const STEPS: i64 = 16;

/// A perfect nest `k, i, j` around one statement, which writes `D[i][j]` and reads `D[k][j]`.
struct Nest<'a> {
    steps: &'a Loop,
    rows: &'a Loop,
    columns: &'a Loop,
    leaf: &'a Leaf,
    /// The position of the read of the pivot row.
    pivot: usize,
}

/// A program with snapshots and its order, if one of the region's outermost nests has a pivot row.
pub fn tile_with_snapshots(
    program: &Program,
    options: &Options,
    rationale: &mut Rationale,
) -> Result<Option<(Program, Tree)>> {
    let original = program.scop();
    if !options.is_free_choice() || original.given_dependences.is_some() {
        return Ok(None);
    }
    let mut parts = match &original.order {
        Tree::Sequence(children) => children.clone(),
        only => vec![only.clone()],
    };
    for position in 0..parts.len() {
        let part = parts[position].clone();
        let Some(nest) = Nest::of(original, &part)? else {
            continue;
        };
        let mut scop = original.clone();
        let (snapshots, with_copies) = nest.add_snapshots(&mut scop)?;
        parts[position] = with_copies;
        scop.order = Tree::sequence(parts.clone());
        let input = Input {
            scop: &scop,
            options,
        };
        let Some(blocked) = nest.in_blocks(input, &parts[position], snapshots)? else {
            return Ok(None);
        };
        let mut trees = Vec::new();
        for (other, part) in parts.iter().enumerate() {
            if other == position {
                trees.push(blocked.clone());
            } else {
                trees.push(tile(&scop, options, &[], part, rationale)?);
            }
        }
        let name = &scop[snapshots].name;
        let reason = format!(
            "each row makes {STEPS} steps at a time, from snapshots of the pivot rows in {name}"
        );
        rationale.note(&scop, &part, &reason);
        rationale.strategies.push(Strategy::Split);
        return match program.with_snapshots(scop) {
            Ok(program) => Ok(Some((program, Tree::sequence(trees)))),
            Err(Error::Unverified(_)) => Ok(None),
            Err(error) => Err(error),
        };
    }
    Ok(None)
}

impl<'a> Nest<'a> {
    fn of(scop: &Scop, part: &'a Tree) -> Result<Option<Self>> {
        let paths = part.paths();
        let [path] = &paths[..] else {
            return Ok(None);
        };
        let loops: Vec<_> = path.loops().collect();
        let [steps, rows, columns] = loops[..] else {
            return Ok(None);
        };
        let leaf = path.leaf;
        let id = leaf.statement;
        let is_at = |access: &Access, row: &Loop, column: &Loop| {
            let wanted = [row, column].map(|around| around.of(id).linear().ok().flatten());
            let actual = access
                .subscripts
                .iter()
                .map(|subscript| subscript.affine()?.linear().ok()?);
            actual.eq(wanted) && access.is_affine()
        };
        let writes: Vec<_> = scop
            .shared_accesses(id)
            .filter(|access| access.writes())
            .collect();
        let [cell] = writes[..] else {
            return Ok(None);
        };
        let of_matrix = |access: &&Access| access.array == cell.array;
        let is_known = |access: &Access| {
            is_at(access, rows, columns)
                || is_at(access, rows, steps)
                || is_at(access, steps, columns)
        };
        if !is_at(cell, rows, columns) || !scop[id].accesses.iter().filter(of_matrix).all(is_known)
        {
            return Ok(None);
        }
        // Where no step updates the rows above its pivot, as in LU, tiles of cells do better.
        let above_pivot = rows
            .of(id)
            .lt_set(steps.of(id))?
            .intersect(&leaf.instances)?;
        let mut accesses = scop[id].accesses.iter();
        let pivot = accesses.position(|access| of_matrix(&access) && is_at(access, steps, columns));
        match pivot {
            Some(pivot) if !above_pivot.is_empty()? && !scop[id].accesses[pivot].conditional => {
                Ok(Some(Nest {
                    steps,
                    rows,
                    columns,
                    leaf,
                    pivot,
                }))
            }
            _ => Ok(None),
        }
    }

    /// Adds the array of snapshots and the two statements that fill it. Returns that array, and the
    /// nest with those statements in their places.
    fn add_snapshots(&self, scop: &mut Scop) -> Result<(ArrayId, Tree)> {
        let id = self.leaf.statement;
        let read = scop[id].accesses[self.pivot].clone();
        let name = scop
            .names
            .fresh(&format!("{}_pivot", scop[read.array].name));
        let snapshots = ArrayId(scop.arrays.len());
        scop.arrays.push(Array {
            name: name.clone(),
            element: scop[read.array].element,
            extents: vec![None; 3],
            storage: Storage::Temporary,
            live_out: false,
            is_reduced_by_user: false,
            binding: None,
        });
        let is_below = self.steps.of(id).lt_set(self.rows.of(id))?;
        let subscripts = [
            vec![Subscript::Affine(is_below.indicator()?)],
            read.subscripts.clone(),
        ]
        .concat();
        scop[id].accesses[self.pivot] = Access {
            exposed: true,
            ..Access::new(
                snapshots,
                &name,
                &read.relation.domain()?,
                subscripts,
                read.span,
            )?
        };

        let (mut steps, mut rows) = (self.steps.clone(), self.rows.clone());
        let mut copies = Vec::new();
        for (side, word) in [(0, "Before"), (1, "After")] {
            let elements = read.relation.range()?.with_name(&scop.names.fresh(word))?;
            let copy = add_copy(scop, id, &read, snapshots, side, elements)?;
            let space = scop[copy].domain.space()?;
            steps.iteration.insert(copy, PwAff::coordinate(&space, 0)?);
            rows.iteration.insert(copy, PwAff::coordinate(&space, 0)?);
            let columns = Loop::sequential([(copy, PwAff::coordinate(&space, 1)?)].into());
            copies.push(columns.around(Tree::Leaf(Leaf {
                statement: copy,
                instances: scop[copy].domain.clone(),
            })));
        }
        let row = self.columns.clone().around(Tree::Leaf(self.leaf.clone()));
        let all_rows = rows.around(Tree::sequence([row, copies.remove(1)]));
        Ok((
            snapshots,
            steps.around(Tree::sequence([copies.remove(0), all_rows])),
        ))
    }

    /// `with_copies` in blocks of steps. `None` if its rows depend on each other in another way.
    fn in_blocks(
        &self,
        input: Input,
        with_copies: &Tree,
        snapshots: ArrayId,
    ) -> Result<Option<Tree>> {
        let Tree::Loop(steps, _) = with_copies else {
            return Ok(None);
        };
        let id = self.leaf.statement;
        let blocks = steps.tiles(STEPS)?;
        let is_in_block = blocks.of(id).eq_set(&self.rows.of(id).floor_div(STEPS)?)?;
        let mut rows = self.rows.clone();
        if input.options.threads {
            rows.mode = Mode::Parallel;
        }
        let outer = [rows, self.steps.clone()];
        let row = self.columns.clone().around(Tree::Leaf(self.leaf.clone()));
        let in_row = Constraints::conflicts(input, &Place::sequential(&outer), &row)?;
        let Some(row) = split_at_pivots(input.scop, &Place::sequential(&outer), &row, &in_row)?
        else {
            return Ok(None);
        };
        let marked = mark_nests(
            input,
            &Place::sequential(&[]),
            with_copies,
            &mut Rationale::default(),
        )?;
        let own_rows = with_row(&marked, &row).filter(&mut |leaf| {
            if leaf.statement != id {
                return Ok(Some(leaf.instances.clone()));
            }
            Ok(Some(leaf.instances.intersect(&is_in_block)?))
        })?;
        let other_rows = Tree::nest(outer, row)
            .filter(&mut |leaf| Ok(Some(leaf.instances.subtract(&is_in_block)?)))?;
        let block = Tree::sequence([own_rows, other_rows]);
        Ok(Some(blocks.around(Tree::Mark(
            Mark::Private(vec![snapshots]),
            Box::new(block),
        ))))
    }
}

/// The tree with `row` in place of the innermost loop around that one's statement.
fn with_row(tree: &Tree, row: &Tree) -> Tree {
    if tree.depth() == 1 && tree.statements() == row.statements() {
        return row.clone();
    }
    let below = Tree::sequence(tree.children().iter().map(|child| with_row(child, row)));
    match tree {
        Tree::Loop(around, _) => around.clone().around(below),
        Tree::Sequence(_) => below,
        Tree::Leaf(_) | Tree::Mark(..) => tree.clone(),
    }
}

/// Adds the statement `snapshots[side][k][j] = D[k][j]` on `elements`, which `read` of `reader` names.
fn add_copy(
    scop: &mut Scop,
    reader: StatementId,
    read: &Access,
    snapshots: ArrayId,
    side: i64,
    elements: Set,
) -> Result<StatementId> {
    let space = elements.space()?;
    let functions = [
        PwAff::constant(&space, side)?,
        PwAff::coordinate(&space, 0)?,
        PwAff::coordinate(&space, 1)?,
    ];
    let subscripts = functions.map(Subscript::Affine);
    let access = |array: ArrayId, subscripts: &[Subscript]| {
        Access::new(
            array,
            &scop[array].name,
            &elements,
            subscripts.to_vec(),
            read.span,
        )
    };
    let accesses = vec![
        access(snapshots, &subscripts)?,
        access(read.array, &subscripts[1..])?,
    ];
    let operand = |position| {
        Expr::new(
            ExprKind::Leaf(Operand::Access(position)),
            scop[snapshots].element,
            read.span,
        )
    };
    let body = vec![Stmt::Expr(Expr::assign(operand(0), operand(1)))];
    let names = &scop[reader].iterators;
    let iterators = vec![names[0].clone(), names[2].clone()];
    scop.statements.push(Statement::new(
        scop[reader].span,
        iterators,
        elements,
        accesses,
        body,
    )?);
    Ok(StatementId(scop.statements.len() - 1))
}
