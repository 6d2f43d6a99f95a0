//! The released names of the crate outside `isl`, each with its type. Compiling this is the test.
#![allow(dead_code, clippy::type_complexity)]

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use tilewright::isl::{UnionMap, UnionSet};
use tilewright::stages::{Plan, Program, Region};
use tilewright::tiles::{Answer, Graph, Nest, Relation, Repair, Selection, Tile};
use tilewright::{Compiled, Emit, Error, ErrorKind, Options, Parallelism, Shape, Target, Tiling};

type Result<T> = std::result::Result<T, Error>;

fn options(options: Options) {
    let _: Target = options.target;
    let _: Tiling = options.tiling;
    let _: Vec<u32> = options.tile_sizes;
    let _: Vec<u32> = options.block_size;
    let _: Shape = options.shape;
    let _: Option<String> = options.tile_map;
    let _: Parallelism = options.parallelism;
    let _: Option<[u64; 2]> = options.caches;
    let _: Option<u32> = options.vector_bits;
    let _: Option<PathBuf> = options.tuning;
    let _: Option<PathBuf> = options.schedule;
    let _: bool = options.reassociate;
    let _: Vec<String> = options.distributions;
    let _: Option<String> = options.grid;
    let _: Option<usize> = options.ranks;
    let _: Option<String> = options.stationary;
    let _: Option<PathBuf> = options.calibration;
    let _: Emit = options.emit;
    let _: Vec<(String, i64)> = options.sizes;
    let _: Vec<PathBuf> = options.include_folders;
    let _: Vec<String> = options.definitions;
    let _: bool = options.keep_going;
}

fn variants() {
    let _ = [
        Target::C,
        Target::OpenMp,
        Target::Mpi,
        Target::OpenCl,
        Target::Cuda,
    ];
    let _ = [Tiling::Auto, Tiling::None, Tiling::Affine, Tiling::Diamond];
    let _ = [Tiling::Closure, Tiling::Cells, Tiling::Split];
    let _ = [Shape::Rectangle, Shape::Parallelogram];
    let _ = [
        Parallelism::Wavefronts,
        Parallelism::Free,
        Parallelism::Slices,
    ];
    let _ = [Emit::Program, Emit::Library];
    let _ = [ErrorKind::Invalid, ErrorKind::Unsupported];
    let _ = [ErrorKind::System, ErrorKind::Internal];
    let _ = [Repair::None, Repair::Correct, Repair::Merge];
    let _ = [Relation::CommonSpace, Relation::R, Relation::CommonR];
    let _ = [Relation::RPlus, Relation::RPower];
    let _ = [Relation::RTile, Relation::RCycle, Relation::OnCycle];
    let _ = [Relation::Tile, Relation::TileLt, Relation::TileGt];
    let _ = [Relation::TileItr, Relation::TvldLt, Relation::TileVld];
}

fn results(compiled: Compiled, error: Error) {
    let _: Vec<u8> = compiled.code;
    let _: Option<String> = compiled.header;
    let _: Option<String> = compiled.kernels;
    let _: Vec<String> = compiled.warnings;
    let _: ErrorKind = error.kind();
    let _: Option<(usize, usize)> = error.position();
    let _: Box<dyn std::error::Error + Send + Sync> = Box::new(error.clone());
}

fn stages(file: &Path, options: &Options, program: &Program, region: Region, plan: &Plan) {
    let _: Result<Compiled> = tilewright::compile(file, options);
    let _: Result<Program> = Program::read(file, options);
    let _: fn(&str, &str, &Options) -> Result<Program> = Program::parse;
    let _: fn(&Program, usize, &UnionMap) -> Result<Program> = Program::reorder;
    let _: Vec<Region> = program.regions();
    let _: Result<Plan> = program.plan(options);
    let _: Result<UnionSet> = region.instances();
    let _: [Result<UnionMap>; 2] = [region.reads(), region.writes()];
    let _: [Result<UnionMap>; 2] = [region.order(), region.dependences()];
    let _: Result<Vec<UnionMap>> = plan.schedules();
    let _: Result<Vec<String>> = plan.loops();
    let _: Result<Compiled> = plan.emit();
}

fn tiles(file: &Path, options: &Options, selection: Selection, answer: Answer) {
    let _: Result<Nest> = Nest::read(file, options, &selection);
    let _: fn(&Nest, Repair) -> Result<Graph> = Nest::graph;
    let _: fn(&Nest, Relation) -> Result<Answer> = Nest::relation;
    let _: fn(&Nest, u32) -> Result<Answer> = Nest::power;
    let _: fn(&Nest) -> Result<bool> = Nest::is_always_legal;
    let _: fn(Relation) -> String = Relation::name;
    let _: Option<NonZeroUsize> = selection.region;
    let _: Vec<String> = selection.statements;
    let _: bool = selection.relax;
    let _: UnionMap = answer.relation;
    let _: bool = answer.is_exact;
}

fn graph(graph: Graph, tile: Tile) {
    let _: String = graph.to_string();
    let _: BTreeMap<String, i64> = graph.sizes;
    let _: bool = graph.legal;
    let _: Vec<Tile> = graph.tiles;
    let _: [Vec<(Vec<i64>, Vec<i64>)>; 2] = [graph.r_tile, graph.r_cycle];
    let _: Vec<Vec<i64>> = graph.on_cycle;
    let _: Vec<String> = graph.fault;
    let _: f64 = graph.staying;
    let _: Option<usize> = graph.critical_path;
    let _: Option<f64> = graph.average_parallelism;
    let _: usize = graph.slices;
    let _: Vec<i64> = tile.id;
    let _: usize = tile.points;
    let _: Option<usize> = tile.level;
}
