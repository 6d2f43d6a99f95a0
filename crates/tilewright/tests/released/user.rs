//! A user's program, written against the released library. It has to compile as it stands.

use tilewright::isl::loops::{Builder, Node, Style};
use tilewright::isl::{Affine, Set};
use tilewright::stages::Program;
use tilewright::tiles::{Nest, Repair, Selection};
use tilewright::{Options, Target};

use crate::common::data;

pub fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut options = Options::default();
    let program = Program::read(data("kernels/jacobi_1d.c"), &options)?;
    let region = &program.regions()[0];
    assert!(!region.dependences()?.to_string().is_empty());
    let _ = (
        region.instances()?,
        region.reads()?,
        region.writes()?,
        region.order()?,
    );
    let plan = program.plan(&options)?;
    assert_eq!((plan.schedules()?.len(), plan.loops()?.len()), (1, 1));
    assert!(!plan.emit()?.code.is_empty());

    let graph = Nest::read(
        data("released/two_cycles.toml"),
        &options,
        &Selection::default(),
    )?
    .graph(Repair::Merge)?;
    assert!(graph.on_cycle.is_empty() && graph.tiles.iter().all(|tile| tile.level.is_some()));

    options.target = Target::Mpi;
    options.distributions.push("C[block, *]".to_owned());
    let compiled = tilewright::compile(data("released/matmul.toml"), &options)?;
    assert!(String::from_utf8(compiled.code)?.contains("MPI_") && compiled.header.is_none());
    let refusal = tilewright::compile(data("released/out_of_bounds.toml"), &options).unwrap_err();
    assert!(refusal.position().is_some(), "{:?}", refusal.kind());

    let ([i, j], n) = (&Affine::variables("S", ["i", "j"]), Affine::parameter("N"));
    let triangle = (j.ge(0) & j.le(i) & i.lt(&n)).set()?;
    assert!(triangle.is_equal(&"[N] -> { S[i, j] : 0 <= j <= i < N }".parse::<Set>()?)?);

    let access = "{ S[i] -> A[i + 1] }".parse()?;
    let loops = Builder::new()
        .iterators(["x"])
        .at_statement(|_, site| Node::user(&site.access(&access)?))
        .scan_map(&"{ S[i] -> [i] : 0 <= i < 8 }".parse()?)?;
    let style =
        Style::new().user_nodes(|node, out| out.line(&format!("{} = 0;", node.expr()?.to_c()?)));
    assert!(style.print(&loops)?.contains("A[x + 1] = 0;"));
    Ok(())
}
