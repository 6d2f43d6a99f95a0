//! The tiles of a schedule that the compiler found, in place of tiles of the original loops.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_driver::{Input, pipeline, settings};
use tilewright_isl::{Map, PwAff};
use tilewright_model::{DependenceKind, Path, Result, Role, Step, Tree, relaxed_dependences};
use tilewright_tiling::closure::Tiles;

use crate::tiles::Nest;
use crate::{Options, Target, Tiling};

/// Whether a script, or the method that `--tiling` names, changes the loops before it cuts them.
pub fn is_wanted(options: &Options) -> bool {
    options.script.is_some()
        || !matches!(
            options.tiling,
            Tiling::Auto | Tiling::None | Tiling::Closure
        )
}

/// Gives the nest the outermost tiles of the verified plan, and the dependences that the plan has
/// to keep. Returns the method that the plan got.
pub fn adopt(
    nest: &mut Nest,
    input: &Input,
    options: &Options,
    sides: &[i64],
    warn: &dyn Fn(&[String]),
) -> Result<&'static str> {
    let tile_sizes = sides
        .iter()
        .map(|side| u32::try_from(*side).unwrap_or(u32::MAX))
        .collect();
    let mut options = options.clone();
    options.target = Target::OpenMp;
    options.tile_sizes = tile_sizes;
    let decision = pipeline::plan_only(input, &nest.scop, &options)?;
    warn(
        &decision
            .warnings
            .iter()
            .map(|warning| warning.render(&input.source, "warning"))
            .collect_vec(),
    );
    let plan = decision.work.plan();
    let kept = nest.order.statements();
    let order = plan.scop().order.only(&kept)?;
    let reordering = settings::for_tiler(&options, &input.sizes).reordering;
    nest.dependences = relaxed_dependences(plan.scop(), &order, reordering, &|_| true)?;
    nest.dependences
        .retain(|dependence| dependence.kind != DependenceKind::Reduction);
    nest.tiles = outer_tiles(&plan.tree().only(&kept)?)?;
    Ok(decision.method_name())
}

/// The steps down to the end of the first band of tile loops. Without one, those above the first
/// loop.
fn above_points<'a>(path: &'a Path<'a>) -> &'a [Step<'a>] {
    let is_tile_loop = |step: &Step| match step {
        Step::Loop(around) => matches!(around.role, Role::Tiles(_) | Role::Wavefronts),
        Step::Child(_) => false,
    };
    let steps = &path.steps;
    let end = match steps.iter().position(is_tile_loop) {
        Some(first) => (first..steps.len()).find(|&later| !is_tile_loop(&steps[later])),
        None => steps.iter().position(|step| matches!(step, Step::Loop(_))),
    };
    &steps[..end.unwrap_or(steps.len())]
}

/// `{ instance -> those steps' positions and iterations }`, padded with 0.
fn outer_tiles(tree: &Tree) -> Result<Tiles> {
    let paths = tree.paths();
    let length = paths
        .iter()
        .map(|path| above_points(path).len())
        .max()
        .unwrap_or(0);
    let mut tile_of = BTreeMap::<_, Map>::new();
    let mut sides = vec![None; length];
    for path in &paths {
        let statement = path.leaf.statement;
        let space = path.leaf.instances.space()?;
        let mut id = vec![PwAff::constant(&space, 0)?; length];
        for (position, step) in above_points(path).iter().enumerate() {
            id[position] = match step {
                Step::Child(child) => PwAff::constant(&space, *child as i64)?,
                Step::Loop(around) => around.of(statement).clone(),
            };
            if let Step::Loop(around) = step
                && let Role::Tiles(side) = around.role
            {
                sides[position] = Some(side);
            }
        }
        // A statement may stand at several leaves, each with some of its instances.
        let mut tiles = Map::from_functions(&path.leaf.instances, &id)?;
        if let Some(earlier) = tile_of.get(&statement) {
            tiles = earlier.union(&tiles)?;
        }
        tile_of.insert(statement, tiles);
    }
    Ok(Tiles { of: tile_of, sides })
}
