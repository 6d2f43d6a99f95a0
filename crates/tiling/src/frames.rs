//! Coordinates in which an update is a product: which loops name its cell, and which are its steps.

use itertools::Itertools;
use tilewright_isl::{Map, PwAff};
use tilewright_model::{Block, Frame, Leaf, Loop, Mark, Mode, Path, Result, Role, Tree, Update};

use crate::{Place, Tiler};

/// The loops of one update. Together they single out each instance.
#[derive(Clone)]
pub struct Framing {
    pub fixed: Vec<PwAff>,
    pub rows: Vec<PwAff>,
    /// In the order in which the original makes a cell's updates.
    pub steps: Vec<PwAff>,
    pub columns: Vec<PwAff>,
    pub frame: Frame,
    pub block: Block,
    /// The bytes of a lane, if the update is a product here.
    pub lane_bytes: Option<i64>,
}

/// Adds the function to `basis` if those there do not determine it.
fn extend(basis: &mut Vec<PwAff>, function: &PwAff) -> Result<bool> {
    let Some(linear) = function.linear()? else {
        return Ok(false);
    };
    let space = function.domain_space()?;
    let known = Map::from_functions(&space.universe()?, &*basis)?;
    let function = linear.to_function(&space)?;
    let is_new = !known
        .reverse()?
        .apply_range(&function.to_map()?)?
        .is_single_valued()?;
    basis.extend(is_new.then_some(function));
    Ok(is_new)
}

impl Tiler<'_> {
    /// The frame in which the path's statement is a product within one iteration of `outer`, if there is one.
    pub fn product_framing(&self, outer: &[Loop], path: &Path) -> Result<Option<Framing>> {
        Ok(self
            .framing(&Place::of(outer), path)?
            .filter(|framing| framing.lane_bytes.is_some()))
    }

    /// `None` unless the path's statement updates each of its cells in several steps.
    pub(crate) fn framing(&self, place: &Place, path: &Path) -> Result<Option<Framing>> {
        let id = path.leaf.statement;
        let mut basis = Vec::new();
        let statement = &self.scop[id];
        let Some(update) = Update::of(self.scop, statement) else {
            return Ok(None);
        };
        for around in place
            .outer
            .iter()
            .filter(|around| around.role == Role::Points)
        {
            extend(&mut basis, around.of(id))?;
        }
        let outer = basis.len();
        for subscript in statement.accesses[update.accumulator]
            .subscripts
            .iter()
            .filter_map(|it| it.affine())
        {
            extend(&mut basis, subscript)?;
        }
        let cells = basis.len();
        for around in path.loops() {
            extend(&mut basis, around.of(id))?;
        }
        if cells == outer || basis.len() == cells {
            return Ok(None);
        }
        let mut plain = None;
        let [fixed, cell, steps] = [&basis[..outer], &basis[outer..cells], &basis[cells..]];
        for (steps, kinds) in self
            .step_choices(path.leaf, steps, &basis[..cells])?
            .into_iter()
            .cartesian_product(&roles(cell.len()))
        {
            let of_kind = |wanted| {
                cell.iter()
                    .zip(kinds)
                    .filter(|(_, kind)| **kind == wanted)
                    .map(|(it, _)| it.clone())
                    .collect_vec()
            };
            let fixed = [fixed, &of_kind(Kind::Fixed)].concat();
            let rows = of_kind(Kind::Row);
            let columns = of_kind(Kind::Column);
            let Some(frame) = Frame::new(fixed.iter().chain(&rows).chain(&steps).chain(&columns))?
            else {
                continue;
            };
            let mut block = Block {
                fixed: fixed.len(),
                rows: rows.len(),
                steps: steps.len(),
                columns: columns.len(),
                ..Block::default()
            };
            let product = update
                .product(statement, &frame, &block)?
                .filter(|it| block.rows > 0 && !it.of_columns.is_empty());
            product
                .iter()
                .for_each(|product| self.options.machine.shape(&mut block, product));
            let framing = Framing {
                fixed,
                rows,
                steps,
                columns,
                frame,
                block,
                lane_bytes: product.map(|it| it.lane_bytes()),
            };
            if framing.lane_bytes.is_some() {
                return Ok(Some(framing));
            }
            plain = plain.or(Some(framing));
        }
        Ok(plain)
    }

    /// The steps as they are, and a lone step counted by one of the operands' subscripts instead.
    fn step_choices(
        &self,
        leaf: &Leaf,
        steps: &[PwAff],
        others: &[PwAff],
    ) -> Result<Vec<Vec<PwAff>>> {
        let mut choices = vec![steps.to_vec()];
        let subscripts = self.scop[leaf.statement]
            .accesses
            .iter()
            .flat_map(|access| &access.subscripts)
            .filter_map(|it| it.affine());
        for subscript in subscripts.filter(|_| steps.len() == 1) {
            for step in [subscript.clone(), subscript.neg()?] {
                if step.linear()?.is_some() && !extend(&mut others.to_vec(), &step.sub(&steps[0])?)?
                {
                    choices.push(vec![step]);
                }
            }
        }
        Ok(choices)
    }

    /// The leaf's instances in register tiles, or else with its columns in vectors.
    pub(crate) fn in_registers(
        &mut self,
        place: &Place,
        framing: &Framing,
        leaf: Leaf,
        is_block: bool,
    ) -> Tree {
        let id = leaf.statement;
        let nest = |functions: &[PwAff]| {
            functions
                .iter()
                .map(|it| Loop::sequential([(id, it.clone())].into()))
                .collect_vec()
        };
        let mut loops = nest(&[&framing.rows[..], &framing.steps, &framing.columns].concat());
        loops
            .last_mut()
            .into_iter()
            .for_each(|columns| columns.mode = Mode::Vector);
        let mut tree = Tree::nest(loops, Tree::Leaf(leaf));
        if is_block && framing.lane_bytes.is_some() {
            let Block {
                rows,
                steps,
                columns,
                vectors,
                ..
            } = framing.block;
            self.note(&tree, format!("a product of {rows} row, {columns} column and {steps} step loops, in register tiles of {vectors} vectors a row"));
            tree = Tree::Mark(
                Mark::Registers(Block {
                    is_threaded: !place.is_threaded,
                    ..framing.block
                }),
                Box::new(tree),
            );
        }
        Tree::nest(nest(&framing.fixed), tree)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Row,
    Column,
    Fixed,
}

/// What each of a cell's subscripts may be, the last a column: first the ways that fix the fewest.
fn roles(count: usize) -> Vec<Vec<Kind>> {
    // Only the last few have a choice, which keeps the ways few.
    let free = (count - 1).min(5);
    let ways =
        itertools::repeat_n([Kind::Row, Kind::Column, Kind::Fixed], free).multi_cartesian_product();
    let ways = ways.map(|kinds| {
        [
            vec![Kind::Fixed; count - 1 - free],
            kinds,
            vec![Kind::Column],
        ]
        .concat()
    });
    let number = |kinds: &[Kind], wanted| kinds.iter().filter(|kind| **kind == wanted).count();
    ways.sorted_by_key(|kinds| {
        (
            number(kinds, Kind::Fixed),
            number(kinds, Kind::Row).abs_diff(number(kinds, Kind::Column)),
        )
    })
    .collect()
}
