//! Tiles of the written cells, for nests that update each cell many times.
//!
//! Most of a tile's updates read only cells outside it. Those are *early*: they form a product,
//! which runs in register tiles. The rest is tiled again, at last one row at a time.
//!
//! ```text
//! i/192, j/192      early updates
//!   i/24, j/24      early updates of what is left
//!     i             early updates of what is left, in vectors along j
//!       j           the cell's other statements; then it updates the cells to its right
//! ```

use std::collections::BTreeMap;

use itertools::Itertools;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use tilewright_isl::{Map, PwAff, Set, Space};
use tilewright_model::{Leaf, Loop, Mark, Result, Role, StatementId, Tree, Update};

use crate::bands::describe_threads;
use crate::constraints::Constraints;
use crate::frames::Framing;
use crate::{Place, Tiler};

/// The cells of some statements, in an order that every dependence follows along each dimension.
pub struct Cells {
    /// Each subscript of the written element, times its entry in `signs`.
    pub loops: Vec<Loop>,
    pub signs: Vec<i64>,
    pub updates: BTreeMap<StatementId, Framing>,
}

/// Instances that are ordered as a whole within a tile.
struct Group {
    leaf: Leaf,
    is_early: bool,
}

impl Tiler<'_> {
    /// Whether a statement updates cells of two or more dimensions in several steps.
    pub(crate) fn has_steps(&self, part: &Tree) -> Result<bool> {
        Ok(part
            .statements()
            .into_iter()
            .map(|id| &self.scop[id])
            .any(|statement| {
                let rank = Update::of(self.scop, statement)
                    .map_or(0, |it| statement.accesses[it.accumulator].subscripts.len());
                rank > 1 && statement.iterators.len() > 2
            }))
    }

    /// The part's dependences, where exact reductions into any array may be reordered.
    pub(crate) fn relaxed(&self, place: &Place, part: &Tree) -> Result<Constraints> {
        Constraints::of(
            self.scop,
            &place.outer,
            part,
            self.options.reordering,
            &|_| true,
        )
    }

    pub(crate) fn find_cells(
        &self,
        place: &Place,
        part: &Tree,
        constraints: &Constraints,
    ) -> Result<Option<Cells>> {
        let mut subscripts = BTreeMap::new();
        let mut updates = BTreeMap::new();
        for path in part.paths() {
            let id = path.leaf.statement;
            let Some(write) = self
                .scop
                .shared_accesses(id)
                .find(|it| it.writes() && it.is_affine() && !it.conditional)
            else {
                return Ok(None);
            };
            subscripts.insert(
                id,
                write
                    .subscripts
                    .iter()
                    .filter_map(|it| it.affine().cloned())
                    .collect_vec(),
            );
            updates.extend(self.framing(place, &path)?.map(|framing| (id, framing)));
        }
        let Ok(rank @ 2..) = subscripts.values().map(Vec::len).all_equal_value() else {
            return Ok(None);
        };
        let mut cells = Cells {
            loops: Vec::new(),
            signs: Vec::new(),
            updates,
        };
        for dimension in 0..rank {
            let upwards = Loop::sequential(
                subscripts
                    .iter()
                    .map(|(id, all)| (*id, all[dimension].clone()))
                    .collect(),
            );
            let sign = if constraints.allow(&upwards)? { 1 } else { -1 };
            cells
                .loops
                .push(upwards.map(|_, subscript| subscript.scale(sign))?);
            cells.signs.push(sign);
            if sign < 0 && !constraints.allow(&cells.loops[dimension])? {
                return Ok(None);
            }
        }
        Ok((!cells.updates.is_empty()).then_some(cells))
    }

    pub(crate) fn cells(&mut self, place: &Place, part: &Tree) -> Result<Option<Tree>> {
        if !self.has_steps(part)? {
            return Ok(None);
        }
        if let [path] = &part.paths()[..]
            && let Some(framing) = self.framing(place, path)?
            && self.is_one_product(place, &framing, path.leaf)?
        {
            return Ok(Some(self.in_registers(
                place,
                &framing,
                path.leaf.clone(),
                true,
            )));
        }
        let mut constraints = self.relaxed(place, part)?;
        let Some(cells) = self.find_cells(place, part, &constraints)? else {
            return Ok(None);
        };
        let mut place = place.clone();
        let mut leading = Vec::new();
        for around in &cells.loops[..cells.loops.len() - 2] {
            let around = self.run_apart(&place, around.clone(), false, &constraints)?;
            (place, constraints) = (place.inside(&around), constraints.within(&around)?);
            leading.push(around);
        }
        let mut tree = Tree::sequence([]);
        for levels in self.cell_sizes(cells.updates.values()) {
            self.rationale.reasons.clear();
            tree = self.level(&place, &cells, &levels, part, &constraints)?;
            if tree
                .marks()
                .iter()
                .any(|(mark, ..)| matches!(mark, Mark::Registers(_)))
            {
                break;
            }
        }
        Ok(Some(Tree::nest(leading, tree)))
    }

    /// Whether all cells have the same steps, and no operand is among the cells.
    fn is_one_product(&self, place: &Place, framing: &Framing, leaf: &Leaf) -> Result<bool> {
        let along = |functions: &[PwAff]| Map::from_functions(&leaf.instances, functions);
        let when = leaf
            .iterations(&place.outer)?
            .flat_range_product(&along(&framing.fixed)?)?;
        let cell = along(&[&framing.rows[..], &framing.columns].concat())?;
        let step = along(&framing.steps)?;
        let all = cell
            .apply_domain(&when)?
            .flat_range_product(&step.apply_domain(&when)?)?;
        Ok(framing.lane_bytes.is_some()
            && self.is_self_contained(place, leaf)?
            && all.is_subset(&cell.flat_range_product(&step)?.apply_domain(&when)?)?)
    }

    /// Whether no instance reads a cell that another of the same iteration of the outer loops writes.
    pub(crate) fn is_self_contained(&self, place: &Place, leaf: &Leaf) -> Result<bool> {
        let accesses = &self.scop[leaf.statement].accesses;
        let together = leaf.iterations(&place.outer)?;
        for (write, read) in accesses
            .iter()
            .filter(|it| it.writes())
            .cartesian_product(accesses.iter().filter(|it| !it.writes()))
        {
            if write.array == read.array
                && !write
                    .relation
                    .meets(&read.relation)?
                    .intersect(&together.meets(&together)?)?
                    .is_empty()?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Tiles `rest` with the first of `levels`, each the size of a tile's rows and columns.
    pub(crate) fn level(
        &mut self,
        place: &Place,
        cells: &Cells,
        levels: &[[i64; 2]],
        rest: &Tree,
        constraints: &Constraints,
    ) -> Result<Tree> {
        let Some((sizes, finer)) = levels.split_first() else {
            return self.row(place, cells, rest, constraints);
        };
        let members = &cells.loops[cells.loops.len() - 2..];
        let mut tiles = self.tile_loops(place, members, sizes, constraints)?;
        if sizes[0] == 1 {
            tiles
                .iter_mut()
                .filter(|tile| tile.role == Role::Tiles(1))
                .for_each(|rows| rows.role = Role::Points);
            tiles.retain(|tile| {
                place
                    .outer
                    .iter()
                    .rev()
                    .take(2)
                    .all(|outer| tile.role == Role::Points || outer.role != tile.role)
                    || place.is_in_tile
            });
        } else {
            self.note(
                rest,
                format!(
                    "tiles of {} cells{}",
                    sizes.iter().join(" x "),
                    describe_threads(&tiles)
                ),
            );
        }
        let place = Place {
            is_threaded: true,
            ..place.inside_all(&tiles)
        };
        let constraints = constraints.within_all(&tiles)?;
        let mut children = Vec::new();
        let groups = self.groups(cells, *sizes, rest, &constraints)?;
        for run in groups.chunk_by(|a, b| !a.is_early && !b.is_early) {
            if let [
                Group {
                    leaf,
                    is_early: true,
                },
            ] = run
            {
                children.push(self.in_registers(
                    &place,
                    &cells.updates[&leaf.statement],
                    leaf.clone(),
                    sizes[0] > 1,
                ));
                continue;
            }
            let own = |leaf: &Leaf| {
                run.iter()
                    .find(|it| it.leaf.statement == leaf.statement)
                    .map(|it| it.leaf.instances.clone())
            };
            let rest = rest.filter(&mut |leaf| Ok(own(leaf)))?;
            let has_updates = run
                .iter()
                .any(|it| cells.updates.contains_key(&it.leaf.statement));
            let rows_alone = [[1, sizes[1]]];
            let finer = if has_updates || finer.is_empty() {
                finer
            } else {
                &rows_alone
            };
            children.push(self.level(
                &place,
                cells,
                finer,
                &rest,
                &constraints.restricted_to(&rest)?,
            )?);
        }
        Ok(Tree::nest(tiles, Tree::sequence(children)))
    }

    /// The early and the other instances of each statement, in an order that keeps the dependences
    /// within a tile. Early ones that lie on a cycle are not set apart.
    fn groups(
        &self,
        cells: &Cells,
        sizes: [i64; 2],
        rest: &Tree,
        constraints: &Constraints,
    ) -> Result<Vec<Group>> {
        let mut early = BTreeMap::new();
        for leaf in rest
            .leaves()
            .into_iter()
            .filter(|leaf| cells.updates.contains_key(&leaf.statement))
        {
            early.insert(
                leaf.statement,
                self.early(cells, sizes, leaf, &rest.statements())?,
            );
        }
        loop {
            let mut groups = Vec::new();
            for Leaf {
                statement,
                instances,
            } in rest.leaves()
            {
                let own = early
                    .get(statement)
                    .map_or_else(|| instances.space()?.empty(), |it| Ok(it.clone()))?;
                for (instances, is_early) in [
                    (own.clone(), true),
                    (instances.subtract(&own)?.coalesce()?, false),
                ] {
                    groups.extend((!instances.is_empty()?).then_some(Group {
                        leaf: Leaf {
                            statement: *statement,
                            instances,
                        },
                        is_early,
                    }));
                }
            }
            // The edges point back, as for components.
            let mut graph = DiGraphMap::<usize, ()>::new();
            (0..groups.len())
                .sorted_by_key(|number| !groups[*number].is_early)
                .for_each(|number| _ = graph.add_node(number));
            let mut tangled = Vec::new();
            for ((from, source), (to, sink)) in groups
                .iter()
                .enumerate()
                .cartesian_product(groups.iter().enumerate())
            {
                for it in constraints.ordering().filter(|it| {
                    (it.source, it.sink) == (source.leaf.statement, sink.leaf.statement)
                }) {
                    if graph.contains_edge(to, from) || from == to && !source.is_early {
                        break;
                    }
                    let pairs = it
                        .relation
                        .intersect_domain(&source.leaf.instances)?
                        .intersect_range(&sink.leaf.instances)?;
                    if from != to && !pairs.is_empty()? {
                        graph.add_edge(to, from, ());
                    } else if from == to && !self.stays_in_cell(it.source, &pairs)? {
                        tangled.push(from);
                    }
                }
            }
            let components = tarjan_scc(&graph);
            tangled.extend(
                components
                    .iter()
                    .filter(|it| it.len() > 1)
                    .flatten()
                    .filter(|number| groups[**number].is_early),
            );
            if tangled.is_empty() {
                let mut groups = groups.into_iter().map(Some).collect_vec();
                return Ok(components
                    .concat()
                    .into_iter()
                    .filter_map(|number| groups[number].take())
                    .collect());
            }
            tangled
                .into_iter()
                .for_each(|number| _ = early.remove(&groups[number].leaf.statement));
        }
    }

    fn stays_in_cell(&self, id: StatementId, pairs: &Map) -> Result<bool> {
        let mut writes = self.scop[id]
            .accesses
            .iter()
            .filter(|access| access.writes());
        writes.try_fold(true, |stays, write| {
            Ok(stays && pairs.is_subset(&write.relation.meets(&write.relation)?)?)
        })
    }

    /// `{ x in leaf : for every cell of x's tile, x's step is an instance whose operands lie outside the tile }`.
    fn early(
        &self,
        cells: &Cells,
        sizes: [i64; 2],
        leaf: &Leaf,
        statements: &[StatementId],
    ) -> Result<Set> {
        let statement = &self.scop[leaf.statement];
        let framing = &cells.updates[&leaf.statement];
        let space = leaf.instances.space()?;
        let all = space.universe()?;
        let first = cells.loops.len() - 2;
        let names = ["tw_origin0", "tw_origin1"];
        let inside = |function: &PwAff, axis: usize| -> Result<Set> {
            let offset = function.sub(&PwAff::parameter(&space, names[axis])?)?;
            Ok(offset
                .non_negative_set()?
                .intersect(&offset.neg()?.plus(sizes[axis] - 1)?.non_negative_set()?)?)
        };
        let cell = |axis: usize| cells.loops[first + axis].of(leaf.statement);
        let own = Map::from_functions(
            &all,
            framing
                .fixed
                .iter()
                .chain(&framing.rows)
                .chain(&framing.columns),
        )?;
        let mut good = statement.domain.gist(
            &own.intersect_range(&statement.domain.apply(&own)?)?
                .domain()?,
        )?;
        let is_written = |array| {
            statements
                .iter()
                .flat_map(|id| &self.scop[*id].accesses)
                .any(|it| it.array == array && it.writes())
        };
        for operand in statement.accesses.iter().filter(|it| {
            !it.writes() && is_written(it.array) && it.subscripts.len() == cells.loops.len()
        }) {
            for (axis, subscript) in operand.subscripts[first..]
                .iter()
                .filter_map(|it| it.affine())
                .enumerate()
            {
                if framing
                    .frame
                    .varies(subscript, framing.block.step_range())?
                {
                    good = good
                        .subtract(&inside(&subscript.scale(cells.signs[first + axis])?, axis)?)?;
                    break;
                }
            }
        }
        let leading = cells.loops[..first]
            .iter()
            .map(|around| around.of(leaf.statement));
        let is_outer = |function: &&PwAff| {
            (0..2).all(|axis| {
                cell(axis)
                    .sub(function)
                    .and_then(|gap| gap.as_constant())
                    .is_ok_and(|gap| gap.is_none())
            })
        };
        let step = Map::from_functions(
            &all,
            framing
                .fixed
                .iter()
                .filter(is_outer)
                .chain(leading)
                .chain(&framing.steps),
        )?;
        let bad = inside(cell(0), 0)?
            .intersect(&inside(cell(1), 1)?)?
            .subtract(&good)?
            .apply(&step)?;
        let mut early = step
            .intersect_range(&bad.coalesce()?.complement()?)?
            .domain()?;
        for axis in 0..2 {
            let origin = cell(axis).floor_div(sizes[axis])?.scale(sizes[axis])?;
            early = early
                .intersect(
                    &origin.eq_set(&PwAff::parameter(&Space::unit()?, names[axis])?.on(&space)?)?,
                )?
                .project_out_param(names[axis])?;
        }
        Ok(early.intersect(&leaf.instances)?.coalesce()?)
    }
}
