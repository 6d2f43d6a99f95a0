//! The mapping in words and numbers, for people to read.

use std::fmt;

use itertools::Itertools;
use serde::Serialize;
use tilewright_c::ToC;
use tilewright_model::{Loop, Mark, Path, Result, Scop, StatementId, Tree, Update};

use crate::{Kernel, Mapping, Resident, Shape};

#[derive(Debug, Clone, Serialize)]
pub struct Summary {
    kernels: Vec<KernelSummary>,
    copied_in: Vec<String>,
    copied_out: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize)]
struct KernelSummary {
    statements: Vec<String>,
    /// The loops around the launch, in terms of the deepest statement's iterators.
    host_loops: Vec<String>,
    /// The loops along x, y and z.
    axes: Vec<String>,
    threads: [i64; 3],
    /// The points of a block along x, y and z.
    tile: Vec<i64>,
    shared: Vec<String>,
    shared_bytes: i64,
    registers: Vec<String>,
}

/// The loop's iteration, in terms of the statement's iterators.
fn iteration(scop: &Scop, id: StatementId, around: &Loop) -> Result<String> {
    let Some(linear) = around.of(id).linear()? else {
        return Ok(around.of(id).to_string());
    };
    let iterators = scop[id].iterators.iter().cloned().zip(linear.coefficients);
    let terms = iterators
        .chain(linear.parameters)
        .filter(|(_, factor)| *factor != 0);
    let terms = terms.map(|(name, factor)| match factor {
        1 => name,
        -1 => format!("-{name}"),
        _ => format!("{factor} {name}"),
    });
    let text = terms
        .chain((linear.constant != 0).then(|| linear.constant.to_string()))
        .join(" + ");
    Ok(if text.is_empty() {
        "0".to_owned()
    } else {
        text.replace("+ -", "- ")
    })
}

fn describe(
    scop: &Scop,
    kernel: &Kernel,
    host: &[&Loop],
    body: &Tree,
    deepest: &Path,
) -> Result<KernelSummary> {
    let id = deepest.leaf.statement;
    let loops = deepest.loops().collect_vec();
    let names = |loops: &[&Loop]| {
        loops
            .iter()
            .map(|it| iteration(scop, id, it))
            .collect::<Result<Vec<_>>>()
    };
    let array = |id: StatementId, position: usize| &scop[scop[id].accesses[position].array].name;
    let mut summary = KernelSummary {
        statements: body
            .statements()
            .into_iter()
            .map(|id| scop[id].name.clone())
            .collect(),
        host_loops: names(host)?,
        threads: kernel.threads,
        ..KernelSummary::default()
    };
    match &kernel.shape {
        Shape::Points(points) => {
            let first = points.sizes.len() + usize::from(points.steps.is_some());
            summary.axes = names(&loops[first..first + points.sizes.len()])?
                .into_iter()
                .rev()
                .collect();
            summary.tile = points.sizes.iter().rev().copied().collect();
            for staged in &points.staged {
                summary.shared.push(format!(
                    "{}[{}]",
                    scop[staged.array].name,
                    staged.sizes.iter().join("][")
                ));
                summary.shared_bytes += staged.bytes(scop);
            }
            for id in body
                .marks()
                .into_iter()
                .flat_map(|(.., nest)| nest.statements())
            {
                let update = Update::of(scop, &scop[id]);
                summary
                    .registers
                    .extend(update.map(|it| format!("1 cell of {}", array(id, it.accumulator))));
            }
        }
        Shape::Product(tile) => {
            let kinds = [
                tile.block.column_range(),
                tile.block.row_range(),
                0..tile.block.fixed,
            ];
            for kind in kinds.into_iter().filter(|kind| !kind.is_empty()) {
                summary.axes.push(names(&loops[kind])?.join(", "));
            }
            summary.tile = [tile.sides.columns, tile.sides.rows, 1][..summary.axes.len()].to_vec();
            let operands = [
                (&tile.product.of_rows, tile.sides.rows),
                (&tile.product.of_columns, tile.sides.columns),
            ];
            for (term, side) in operands
                .into_iter()
                .flat_map(|(terms, side)| terms.iter().map(move |it| (it, side)))
            {
                let text = term.to_c_operand(&|leaf, _| match leaf {
                    tilewright_model::Operand::Access(position) => Ok(array(id, *position).clone()),
                    tilewright_model::Operand::Affine(_) => Ok("index".to_owned()),
                })?;
                summary
                    .shared
                    .push(format!("{text}[{}][{side}]", tile.steps));
            }
            summary.shared_bytes = tile.shared_bytes();
            let cells = tile.outputs;
            let name = array(id, tile.accumulator);
            summary.registers.push(format!(
                "{} x {} cells of {name}",
                cells.rows, cells.columns
            ));
        }
    }
    Ok(summary)
}

impl Mapping {
    pub fn summary(&self) -> Result<Summary> {
        let scop = self.plan.scop();
        let mut kernels = Vec::new();
        for (mark, host, body) in self.plan.tree().marks() {
            let deepest = body
                .paths()
                .into_iter()
                .rev()
                .max_by_key(|path| path.loops().count());
            if let (Mark::Kernel(number), Some(deepest)) = (mark, deepest) {
                kernels.push(describe(
                    scop,
                    &self.kernels[*number],
                    &host,
                    body,
                    &deepest,
                )?);
            }
        }
        let arrays = |wanted: fn(&&Resident) -> bool| {
            self.residents
                .iter()
                .filter(wanted)
                .map(|it| scop[it.array].name.clone())
                .collect()
        };
        let copied_in = arrays(|it| it.copied_in.is_some());
        let copied_out = arrays(|it| it.copied_out.is_some());
        Ok(Summary {
            kernels,
            copied_in,
            copied_out,
        })
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, kernel) in self.kernels.iter().enumerate() {
            let alone = if kernel.axes.is_empty() {
                ", on one thread"
            } else {
                ""
            };
            writeln!(
                out,
                "kernel {number}: {}{alone}",
                kernel.statements.join(", ")
            )?;
            let mut facts = vec![("host", kernel.host_loops.join(", "))];
            for (axis, (loops, side)) in kernel.axes.iter().zip(&kernel.tile).enumerate() {
                let text = format!(
                    "{loops} in tiles of {side}, threads {}",
                    kernel.threads[axis]
                );
                facts.push((["x", "y", "z"][axis], text));
            }
            let bytes = (kernel.shared_bytes > 0).then(|| format!("{} bytes", kernel.shared_bytes));
            facts.push(("shared", kernel.shared.iter().chain(&bytes).join(", ")));
            facts.push(("registers", kernel.registers.join(", ")));
            for (label, text) in facts.iter().filter(|(_, text)| !text.is_empty()) {
                writeln!(out, "  {label:<10} {text}")?;
            }
        }
        for (label, arrays) in [
            ("copied in", &self.copied_in),
            ("copied out", &self.copied_out),
        ] {
            writeln!(
                out,
                "{label:<12} {}",
                if arrays.is_empty() {
                    "nothing".to_owned()
                } else {
                    arrays.join(", ")
                }
            )?;
        }
        Ok(())
    }
}
