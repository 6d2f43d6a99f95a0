//! A kernel as a program of its own: it takes sizes, fills its arrays, runs and reports.

use itertools::Itertools;
use tilewright_isl::ast::Expr;
use tilewright_isl::{Dim, Set};
use tilewright_model::{ArrayId, Contents, Error, Result, Scop, Source, StatementId, Tree, WholeProgram};
use tilewright_partition::{Partition, TemplateId};

use crate::body::Instance;
use crate::code::Code;
use crate::descriptors::{self, Reaches};
use crate::layout::{Layouts, slot, with_sizes};
use crate::loops::Scan;
use crate::messages::{Blocks, Transfer, lister};
use crate::runtime::{self, Part};
use crate::{Work, index, mpi};

struct Builder<'a> {
    scop: &'a Scop,
    contents: &'a [Contents],
    partition: Option<&'a Partition>,
    layouts: Layouts<'a>,
    code: Code,
}

pub fn whole_program(source: &Source, program: &WholeProgram, work: &Work) -> Result<String> {
    let scop = work.scop();
    if let Some(statement) = scop.statements.iter().find(|statement| statement.body.is_empty()) {
        let hint = "give it a `body`; without one a kernel can only be analysed";
        return Err(Error::invalid(statement.span, format!("{} has no body to compile", statement.name), hint));
    }
    let partition = if let Work::Ranks(distributed) = work { Some(distributed.partition()) } else { None };
    let mut builder =
        Builder { scop, contents: &program.contents, partition, layouts: Layouts::new(scop), code: Code::default() };
    builder.layouts.is_exclusive = false;
    work.functions("", &mut builder.code)?;
    builder.initialise()?;
    builder.checksum()?;
    builder.print()?;
    builder.main(&program.sizes)?;

    let mut parts = runtime::parts_for(&builder.code.to_string());
    if let Work::Ranks(distributed) = work {
        parts.push(Part::Messages);
        parts.extend(distributed.by_hand().map(|_| Part::Mailboxes));
    }
    parts.push(Part::Program);
    let mut head = Code::default();
    head.comment(&format!("Made by Tilewright from {}.", source.name.rsplit('/').next().unwrap_or_default()));
    head.comment("It takes sizes such as N=37, and prints a checksum or, with --print, every array that it writes.");
    head.line("#include <math.h>");
    Ok(format!("{head}\n{}{}{}", runtime::declarations(&parts), builder.code, runtime::definitions(&parts, &[])))
}

impl Builder<'_> {
    fn written(&self) -> Vec<ArrayId> {
        self.scop.array_ids().filter(|array| self.scop.is_written(*array)).collect()
    }

    /// The elements that this rank owns.
    fn own(&self, array: ArrayId) -> Result<Set> {
        let elements = &self.contents[array.0].elements;
        let Some(partition) = self.partition.filter(|_| !tilewright_comm::is_broadcast(self.scop, array)) else {
            return Ok(elements.clone());
        };
        let owner = partition.owner(self.scop, array)?;
        let mine = Blocks { partition, role: "my" }.own(owner.template, &owner.cell.space()?.range()?, 0)?;
        Ok(elements.intersect(&owner.cell.intersect_range(&mine)?.domain()?)?)
    }

    fn each(elements: &Set, line: impl Fn(&[Expr]) -> Result<String>, code: &mut Code) -> Result<()> {
        let tree = Tree::alone(StatementId(0), elements)?;
        Scan::PLAIN.print(
            &tree,
            &Set::always()?,
            &mut |_, subscripts, code| line(subscripts).map(|line| code.line(line)),
            code,
        )
    }

    fn function(&mut self, result: &str, name: &str, body: &Code) {
        match self.partition {
            Some(partition) => mpi::team_function(
                &self.layouts,
                partition,
                &format!("static {result} {name}(const tw_team *tw_all)"),
                &[],
                body,
                &mut self.code,
            ),
            None => self.layouts.function(
                &format!("static {result} {name}(const long *tw_size, const tw_array *tw_arrays)"),
                &[],
                body,
                &mut self.code,
            ),
        }
    }

    fn initialise(&mut self) -> Result<()> {
        let mut body = Code::default();
        for (array, Contents { elements, initial }) in self.scop.array_ids().zip(self.contents) {
            let element = |array, subscripts: &[Expr]| self.layouts.element(array, subscripts);
            let assign = |coordinates: &[Expr]| {
                let value =
                    Instance { domain: elements, accesses: &[], coordinates, element: &element }.expression(initial)?;
                Ok(format!("{} = {value};", element(array, coordinates)))
            };
            Self::each(&self.own(array)?, assign, &mut body)?;
        }
        self.function("void", "tw_initialise", &body);
        Ok(())
    }

    fn checksum(&mut self) -> Result<()> {
        let mut body = Code::of("unsigned long tw_sum = 0;");
        for array in self.written() {
            let add = |it: &[Expr]| {
                Ok(format!(
                    "tw_sum += tw_hash(tw_arrays, {}, {});",
                    slot(self.scop, array),
                    index::list(it.iter().map(index::to_c))
                ))
            };
            Self::each(&self.own(array)?, add, &mut body)?;
        }
        body.line("return tw_sum;");
        self.function("unsigned long", "tw_checksum", &body);
        Ok(())
    }

    fn print(&mut self) -> Result<()> {
        let mut body = Code::default();
        if let Some(partition) = self.partition {
            let mut sets = Vec::new();
            for array in self.written() {
                let (owner, elements) = (partition.owner(self.scop, array)?, &self.contents[array.0].elements);
                let cells = owner.cell.flat_range_product(&tilewright_partition::Location::root(elements)?.cell)?;
                sets.push((array, owner.template, cells.reverse()?.wrap()?.flatten()?));
            }
            let transfers = sets.iter().map(|(array, from, values)| Transfer {
                array: *array,
                from: *from,
                to: TemplateId::ROOT,
                values,
            });
            self.code.comment("All that is printed goes to rank 0.");
            lister(self.scop, partition, "tw_results", 0, &transfers.collect_vec(), &mut self.code)?;
            body.line("tw_exchange(tw_all, tw_results, 0, 0);");
            body.governed("if (tw_all->rank != 0)", &Code::of("return;"));
        }
        for array in self.written() {
            let ty = self.scop[array].element;
            let kind = if ty.is_unsigned() {
                "unsigned"
            } else if ty.is_integer() {
                "integer"
            } else {
                "real"
            };
            let print =
                |subscripts: &[Expr]| Ok(format!("tw_print_{kind}({});", self.layouts.element(array, subscripts)));
            Self::each(&self.contents[array.0].elements, print, &mut body)?;
        }
        self.function("void", "tw_print", &body);
        Ok(())
    }

    fn main(&mut self, sizes: &[(String, i64)]) -> Result<()> {
        let (scop, mut body, mut reaches) = (self.scop, Code::default(), Reaches::default());
        descriptors::test_assumptions(
            scop,
            |reason| format!("tw_refuse(\"at these sizes {reason}\", \"\");"),
            &mut body,
        )?;
        descriptors::declare(scop, |_| Vec::new(), &mut body);
        for (array, Contents { elements, .. }) in self.contents.iter().enumerate() {
            let rank = elements.rank()?;
            for dimension in 0..rank {
                let values = elements.project_out(Dim::Set, dimension + 1, rank - dimension - 1)?.project_out(
                    Dim::Set,
                    0,
                    dimension,
                )?;
                reaches.add(&format!("tw_arrays[{array}].used[{dimension}]"), &values)?;
            }
        }
        reaches.print(&mut body);
        let (count, has_ranks) = (scop.arrays.len(), self.partition.is_some());
        let no_memory =
            if has_ranks { "tw_checked(0);" } else { "tw_refuse(\"there is no memory for the arrays\", \"\");" };
        let mut allocate = Code::default();
        allocate.governed("if (!tw_allocate(&tw_arrays[tw_next]))", &Code::of(no_memory));
        body.governed(&format!("for (int tw_next = 0; tw_next < {count}; tw_next++)"), &allocate);
        let arguments = if has_ranks { "&tw_all" } else { "tw_size, tw_arrays" };
        if has_ranks {
            body.line("tw_team tw_all = tw_divide(tw_size, tw_arrays);");
        }
        body.line(format!("tw_initialise({arguments});"));
        body.line(format!("tw_compute({arguments});"));
        body.governed("if (tw_printing)", &Code::of(format!("tw_print({arguments});")));
        body.line(format!("tw_end(tw_printing, tw_checksum({arguments}));"));
        body.line(format!("tw_release(tw_arrays, {count});"));
        body.line("return 0;");

        let default = |name: &String| {
            sizes.iter().find(|(known, _)| known == name).map_or("TW_UNSET".to_owned(), |(_, value)| value.to_string())
        };
        let mut whole = Code::default();
        whole.line(format!(
            "const char *const tw_names[] = {{{}0}};",
            scop.parameters.iter().map(|name| format!("\"{name}\", ")).join("")
        ));
        whole.line(format!(
            "long tw_size[] = {{{}0}};",
            scop.parameters.iter().map(|name| default(name) + ", ").join("")
        ));
        whole.line("const int tw_printing = tw_begin(tw_count, tw_arguments, tw_names, tw_size);");
        whole.append(&with_sizes(scop, &[], &body));
        self.code.function("int main(int tw_count, char **tw_arguments)", &whole);
        Ok(())
    }
}
