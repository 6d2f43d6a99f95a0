//! A kernel as a program of its own: it takes sizes, fills its arrays, runs and reports.

use itertools::Itertools;
use tilewright_comm::Distributed;
use tilewright_isl::ast::Expr;
use tilewright_isl::{Dim, Set};
use tilewright_model::{ArrayId, Contents, Result, Scop, Source, StatementId, Tree, WholeProgram};

use crate::body::Instance;
use crate::code::Code;
use crate::descriptors::{self, Reaches};
use crate::layout::{Layouts, described, slot, with_sizes};
use crate::loops::Scan;
use crate::mpi::whole::{self, Visit};
use crate::runtime::{self, Part};
use crate::{Work, index, mpi};

struct Builder<'a> {
    scop: &'a Scop,
    contents: &'a [Contents],
    distributed: Option<&'a Distributed>,
    layouts: Layouts<'a>,
    code: Code,
}

pub fn whole_program(source: &Source, program: &WholeProgram, work: &Work) -> Result<String> {
    let scop = work.scop();
    scop.require_bodies()?;
    let distributed = if let Work::Ranks(distributed) = work {
        Some(&**distributed)
    } else {
        None
    };
    let mut builder = Builder {
        scop,
        contents: &program.contents,
        distributed,
        layouts: Layouts::new(scop),
        code: Code::default(),
    };
    builder.layouts.is_exclusive = false;
    work.functions("", &mut builder.code)?;
    builder.main(&program.sizes)?;

    let mut parts = runtime::parts_for(&builder.code.to_string());
    if let Work::Ranks(distributed) = work {
        parts.extend(Part::RANKS.into_iter().chain([Part::Whole]));
        parts.extend(distributed.by_hand().map(|_| Part::Mailboxes));
    }
    parts.extend([Part::Program, Part::Files]);
    let mut head = Code::default();
    head.comment(&format!(
        "Made by Tilewright from {}.",
        source.name.rsplit('/').next().unwrap_or_default()
    ));
    head.comment("It takes sizes such as N=37, and prints a checksum or, with --print, every array that it writes.");
    head.comment("--read A=a.npy fills an array from a NumPy file, and --write A=a.npy saves one.");
    head.line("#include <math.h>");
    Ok(format!(
        "{head}\n{}{}{}",
        runtime::declarations(&parts),
        builder.code,
        runtime::definitions(&parts, &[])
    ))
}

impl Builder<'_> {
    fn written(&self) -> Vec<ArrayId> {
        described(self.scop)
            .filter(|array| self.scop.is_written(*array))
            .collect()
    }

    /// Defines a function that runs `line` for elements of the array, and returns the statement that calls it.
    fn visit(
        &mut self,
        verb: &str,
        array: ArrayId,
        visit: Visit,
        line: &dyn Fn(&Layouts, &[Expr]) -> Result<String>,
    ) -> Result<String> {
        let name = format!("tw_{verb}{}", array.0);
        let elements = &self.contents[array.0].elements;
        let layouts = &self.layouts;
        let each = |elements: &Set| {
            let print = &mut |_: &_, subscripts: &[Expr], code: &mut Code| {
                line(layouts, subscripts).map(|line| code.line(line))
            };
            Code::build(|code| {
                Scan::PLAIN.print(
                    &Tree::alone(StatementId(0), elements)?,
                    &Set::always()?,
                    print,
                    code,
                )
            })
        };
        if let Some(distributed) = self.distributed {
            return whole::visit(
                (distributed, layouts),
                (array, elements, visit),
                &name,
                &each,
                &mut self.code,
            );
        }
        layouts.function(
            &format!("TW_LOOPS void {name}(const long *tw_size, const tw_array *tw_arrays)"),
            &[],
            &each(elements)?,
            &mut self.code,
        );
        Ok(format!("{name}(tw_size, tw_arrays);"))
    }

    fn initialise(&mut self, body: &mut Code) -> Result<()> {
        for (array, Contents { elements, initial }) in self.scop.array_ids().zip(self.contents) {
            let assign = |layouts: &Layouts, coordinates: &[Expr]| {
                let element = |array, subscripts: &[Expr]| layouts.element(array, subscripts);
                let value = Instance {
                    domain: elements,
                    accesses: &[],
                    coordinates,
                    element: &element,
                }
                .expression(initial)?;
                Ok(format!("{} = {value};", element(array, coordinates)))
            };
            body.line(self.visit("initialise", array, Visit::Held, &assign)?);
        }
        Ok(())
    }

    /// Prints the written arrays, or adds them to the checksum.
    fn report(&mut self, body: &mut Code) -> Result<()> {
        let scop = self.scop;
        let mut printing = Code::default();
        let mut summing = Code::default();
        self.code.line("static unsigned long tw_sum;");
        self.code.blank();
        for array in self.written() {
            let kind = match descriptors::number_kind(scop[array].element) {
                'f' => "real",
                'i' => "integer",
                _ => "unsigned",
            };
            let print = |layouts: &Layouts, at: &[Expr]| {
                Ok(format!("tw_print_{kind}({});", layouts.element(array, at)))
            };
            printing.line(self.visit("print", array, Visit::All, &print)?);
            let add = |_: &Layouts, at: &[Expr]| {
                Ok(format!(
                    "tw_sum += tw_hash(tw_arrays, {}, {});",
                    slot(scop, array),
                    index::list(at.iter().map(index::to_c))
                ))
            };
            summing.line(self.visit("checksum", array, Visit::Owned, &add)?);
        }
        body.if_else("tw_printing", &printing, &summing);
        Ok(())
    }

    fn main(&mut self, sizes: &[(String, i64)]) -> Result<()> {
        let scop = self.scop;
        let mut body = Code::default();
        let mut reaches = Reaches::default();
        descriptors::test_assumptions(
            scop,
            |reason| format!("tw_refuse(\"at these sizes {reason}\", \"\");"),
            &mut body,
        )?;
        descriptors::declare(scop, |_| Vec::new(), &mut body);
        for (array, Contents { elements, .. }) in self.contents.iter().enumerate() {
            let rank = elements.rank()?;
            for dimension in 0..rank {
                let values = elements
                    .project_out(Dim::Set, dimension + 1, rank - dimension - 1)?
                    .project_out(Dim::Set, 0, dimension)?;
                reaches.add(&format!("tw_arrays[{array}].used[{dimension}]"), &values)?;
            }
        }
        reaches.print(&mut body);
        let count = described(scop).count();
        let team = if self.distributed.is_some() {
            "&tw_all"
        } else {
            "0"
        };
        if let Some(distributed) = self.distributed {
            mpi::start(distributed, "", &mut body);
        } else {
            let mut allocate = Code::default();
            let refuse = Code::of("tw_refuse(\"there is no memory for the arrays\", \"\");");
            allocate.governed("if (!tw_allocate(&tw_arrays[tw_next]))", &refuse);
            body.governed(
                &format!("for (int tw_next = 0; tw_next < {count}; tw_next++)"),
                &allocate,
            );
        }
        self.initialise(&mut body)?;
        body.line(format!("tw_use_files({team}, tw_arrays, tw_files, 0);"));
        body.line(format!(
            "tw_compute({});",
            if self.distributed.is_some() {
                team
            } else {
                "tw_size, tw_arrays"
            }
        ));
        body.line(format!("tw_use_files({team}, tw_arrays, tw_files, 1);"));
        self.report(&mut body)?;
        self.distributed
            .iter()
            .for_each(|_| body.line("tw_dissolve(&tw_all);"));
        body.line("tw_end(tw_printing, tw_sum);");
        body.line(format!("tw_release(tw_arrays, {count});"));
        body.line("return 0;");

        let default = |name: &String| {
            sizes
                .iter()
                .find(|(known, _)| known == name)
                .map_or("TW_UNSET".to_owned(), |(_, value)| value.to_string())
        };
        let mut whole = Code::default();
        whole.line(format!(
            "const char *const tw_names[] = {{{}0}};",
            scop.parameters
                .iter()
                .map(|name| format!("\"{name}\", "))
                .join("")
        ));
        whole.line(format!(
            "long tw_size[] = {{{}0}};",
            scop.parameters
                .iter()
                .map(|name| default(name) + ", ")
                .join("")
        ));
        let file = |it: &tilewright_model::Array| {
            format!(
                "{{.name = \"{}\", .number = '{}'}}, ",
                it.name,
                descriptors::number_kind(it.element)
            )
        };
        whole.line(format!(
            "tw_file tw_files[] = {{{}{{0}}}};",
            scop.arrays[..self.contents.len()].iter().map(file).join("")
        ));
        whole.line("const int tw_printing = tw_begin(tw_count, tw_arguments, tw_names, tw_size, tw_files);");
        whole.append(&with_sizes(scop, &[], &body));
        self.code
            .function("int main(int tw_count, char **tw_arguments)", &whole);
        Ok(())
    }
}
