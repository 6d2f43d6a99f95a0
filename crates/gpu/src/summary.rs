//! The mapping in words and numbers, for `tilewright explain`.
//!
//! ```text
//! kernel 0: S
//!   x          i in tiles of 256, threads 256
//!   shared     A[258], 2064 bytes
//! copied in    A
//! copied out   B
//! ```

use std::fmt;

use itertools::Itertools;
use serde::Serialize;
use tilewright_c::lower::index;
use tilewright_c::{ToC, print};
use tilewright_model::{Loop, Mark, Operand, Path, Result, Scop, Statement, Tree, Update};

use crate::kernel::{Points, Reductions, RegisterTile, Shape};
use crate::mapping::Mapping;

#[derive(Debug, Clone, Serialize)]
pub struct Summary {
    pub(crate) kernels: Vec<KernelSummary>,
    copied_in: Vec<String>,
    copied_out: Vec<String>,
}

/// Loops are given in terms of the iterators of the kernel's deepest statement.
#[derive(Debug, Clone, Default, Serialize)]
pub struct KernelSummary {
    statements: Vec<String>,
    /// The loops around the launch.
    pub host_loops: Vec<String>,
    /// The loops along x, y and z.
    pub axes: Vec<String>,
    threads: [i64; 3],
    /// The points of a block along x, y and z.
    tile: Vec<i64>,
    shared: Vec<String>,
    shared_bytes: i64,
    registers: Vec<String>,
    /// What several threads reduce into, and which of them do.
    reduced: Vec<String>,
}

impl Mapping {
    pub fn summary(&self) -> Result<Summary> {
        let scop = self.plan().scop();
        let mut summary = Summary {
            kernels: Vec::new(),
            copied_in: Vec::new(),
            copied_out: Vec::new(),
        };
        for (mark, host, body) in self.plan().tree().marks() {
            let paths = body.paths();
            let first_deepest = paths.iter().rev().max_by_key(|path| path.loops().count());
            let (Mark::Kernel(number), Some(deepest)) = (mark, first_deepest) else {
                continue;
            };
            let kernel = &self.kernels()[*number];
            let mut described = KernelSummary {
                statements: body
                    .statements()
                    .iter()
                    .map(|id| scop[*id].name.clone())
                    .collect(),
                host_loops: describe_loops(scop, deepest, &host)?,
                threads: kernel.threads,
                ..KernelSummary::default()
            };
            match &kernel.shape {
                Shape::Points(points) => described.add_points(scop, points, body, deepest)?,
                Shape::Product(tile) => described.add_product(scop, tile, deepest)?,
            }
            summary.kernels.push(described);
        }
        for resident in self.residents() {
            let name = &scop[resident.array].name;
            if resident.copied_in.is_some() {
                summary.copied_in.push(name.clone());
            }
            if resident.copied_out.is_some() {
                summary.copied_out.push(name.clone());
            }
        }
        Ok(summary)
    }
}

impl KernelSummary {
    fn add_points(
        &mut self,
        scop: &Scop,
        points: &Points,
        body: &Tree,
        deepest: &Path,
    ) -> Result<()> {
        let axes = points.sizes.len();
        let tile_loops = axes + usize::from(points.steps.is_some());
        let point_loops = deepest.loops().skip(tile_loops).take(axes).collect_vec();
        // The innermost loop runs along x.
        self.axes = describe_loops(scop, deepest, &point_loops)?;
        self.axes.reverse();
        self.tile = points.sizes.iter().rev().copied().collect();
        for staged in &points.staged {
            let sides = staged.sizes.iter().join("][");
            self.shared
                .push(format!("{}[{sides}]", scop[staged.array].name));
            self.shared_bytes += staged.bytes(scop);
        }
        let sharers = match points.reductions {
            Reductions::Cells(_) => "the threads along x",
            _ => "all threads",
        };
        for reduced in points.reductions.all() {
            let array = &scop[reduced.array];
            let noun = reduced.operator.noun();
            self.reduced
                .push(format!("a {noun} into {}, by {sharers}", array.name));
            let threads: i64 = self.threads.iter().product();
            self.shared
                .push(format!("partial {}[{threads}]", array.name));
            self.shared_bytes += threads * array.element.bytes() as i64;
        }
        for (_, _, accumulating) in body.marks() {
            for id in accumulating.statements() {
                if let Some(update) = Update::of(scop, &scop[id]) {
                    let array = array_name(scop, &scop[id], update.accumulator);
                    self.registers.push(format!("1 cell of {array}"));
                }
            }
        }
        Ok(())
    }

    fn add_product(&mut self, scop: &Scop, tile: &RegisterTile, path: &Path) -> Result<()> {
        let statement = &scop[path.leaf.statement];
        let loops = path.loops().collect_vec();
        let axes = [
            (tile.block.column_range(), tile.sides.columns),
            (tile.block.row_range(), tile.sides.rows),
            (0..tile.block.fixed, 1),
        ];
        for (positions, side) in axes {
            if !positions.is_empty() {
                self.axes
                    .push(describe_loops(scop, path, &loops[positions])?.join(", "));
                self.tile.push(side);
            }
        }
        let operands = [
            (&tile.product.of_rows, tile.sides.rows),
            (&tile.product.of_columns, tile.sides.columns),
        ];
        for (terms, side) in operands {
            for term in terms {
                let text = term.to_c_operand(&|operand, _| match operand {
                    Operand::Access(position) => {
                        Ok(array_name(scop, statement, *position).to_owned())
                    }
                    Operand::Affine(_) => Ok("index".to_owned()),
                })?;
                self.shared.push(format!(
                    "{text}[{}][{}][{side}]",
                    RegisterTile::BUFFERS,
                    tile.steps
                ));
            }
        }
        self.shared_bytes = tile.shared_bytes();
        let array = array_name(scop, statement, tile.accumulator);
        let cells = tile.outputs;
        self.registers.push(format!(
            "{} x {} cells of {array}",
            cells.rows, cells.columns
        ));
        Ok(())
    }
}

/// The array of the statement's access at this position.
fn array_name<'a>(scop: &'a Scop, statement: &Statement, position: usize) -> &'a str {
    &scop[statement.accesses[position].array].name
}

/// Each loop's iteration in terms of the iterators of the path's statement, such as `2 t + i - 1`.
fn describe_loops(scop: &Scop, path: &Path, loops: &[&Loop]) -> Result<Vec<String>> {
    let id = path.leaf.statement;
    let mut texts = Vec::new();
    for around in loops {
        let Some(linear) = around.of(id).linear()? else {
            let iterators = scop[id].iterators.iter().map(index::name).collect_vec();
            let value = index::evaluate(around.of(id), &path.leaf.instances, &iterators)?;
            texts.push(print::expression(&value.into()));
            continue;
        };
        let iterators = scop[id].iterators.iter().cloned().zip(linear.coefficients);
        let mut terms = Vec::new();
        for (name, factor) in iterators.chain(linear.parameters) {
            match factor {
                0 => {}
                1 => terms.push(name),
                -1 => terms.push(format!("-{name}")),
                _ => terms.push(format!("{factor} {name}")),
            }
        }
        if linear.constant != 0 || terms.is_empty() {
            terms.push(linear.constant.to_string());
        }
        texts.push(terms.join(" + ").replace("+ -", "- "));
    }
    Ok(texts)
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, kernel) in self.kernels.iter().enumerate() {
            write!(out, "kernel {number}: {kernel}")?;
        }
        for (label, arrays) in [
            ("copied in", &self.copied_in),
            ("copied out", &self.copied_out),
        ] {
            if arrays.is_empty() {
                writeln!(out, "{label:<12} nothing")?;
            } else {
                writeln!(out, "{label:<12} {}", arrays.join(", "))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for KernelSummary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.statements.join(", "))?;
        if self.axes.is_empty() {
            write!(out, ", on one thread")?;
        }
        writeln!(out)?;
        write_fact(out, "host", &self.host_loops)?;
        for (axis, label) in ["x", "y", "z"].iter().enumerate().take(self.axes.len()) {
            let loops = &self.axes[axis];
            let side = self.tile[axis];
            let threads = self.threads[axis];
            write_fact(
                out,
                label,
                &[format!("{loops} in tiles of {side}, threads {threads}")],
            )?;
        }
        let mut shared = self.shared.clone();
        if self.shared_bytes > 0 {
            shared.push(format!("{} bytes", self.shared_bytes));
        }
        write_fact(out, "shared", &shared)?;
        write_fact(out, "registers", &self.registers)?;
        write_fact(out, "reduced", &self.reduced)
    }
}

/// A line with a label, unless there are no items.
fn write_fact(out: &mut fmt::Formatter<'_>, label: &str, items: &[String]) -> fmt::Result {
    if items.is_empty() {
        return Ok(());
    }
    writeln!(out, "  {label:<10} {}", items.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examples::{Example, LINE};

    #[test]
    fn a_summary_names_axes_boxes_and_copies() -> Result<()> {
        let mapping = Example::new(&[(LINE, "B[i] = A[i - 1] + A[i + 1];")]).map()?;
        let expected = [
            "kernel 0: S",
            "  x          i in tiles of 256, threads 256",
            "  shared     A[258], 2064 bytes",
            "copied in    A",
            "copied out   B",
        ];
        assert_eq!(
            mapping.summary()?.to_string().lines().collect_vec(),
            expected
        );
        Ok(())
    }
}
