//! A region as a function over a communicator and blocks that are distributed already.

use itertools::Itertools;
use tilewright_comm::{Distributed, is_broadcast};
use tilewright_isl::ast::Expr;
use tilewright_isl::{PwAff, Space};
use tilewright_model::{
    ArrayId, Error, ExprKind, Names, Range, Result, Scop, Source, Storage, is_mathematical,
};
use tilewright_partition::Cut;

use crate::code::Code;
use crate::descriptors::{self, Reaches};
use crate::index;
use crate::layout::{Layouts, described, slot, with_sizes};
use crate::runtime::{self, Part};

/// The C file and its header. All public names start with `name`.
pub fn library(source: &Source, distributed: &Distributed, name: &str) -> Result<(String, String)> {
    let scop = distributed.plan().scop();
    refuse_foreign_calls(scop)?;
    let layouts = Layouts::new(scop);
    let mut names = scop.names.clone();
    let name = Names::default().fresh(name);
    let comm = names.fresh("comm");
    let sizes = names.fresh("sizes");
    let given = described(scop)
        .filter(|array| scop[*array].storage == Storage::External)
        .collect_vec();
    let declaration = |array: &ArrayId| {
        let ty = scop[*array].element.spelling();
        let variable = layouts.variable(*array);
        match is_broadcast(scop, *array) {
            true => format!(", {ty} {variable}"),
            false => format!(
                ", {}{ty} *{variable}",
                if scop.is_written(*array) {
                    ""
                } else {
                    "const "
                }
            ),
        }
    };
    let call = format!(
        "int {name}(MPI_Comm {comm}, struct {name}_sizes {sizes}{})",
        given.iter().map(declaration).join("")
    );
    let query = format!(
        "long {name}_subscripts(MPI_Comm comm, struct {name}_sizes sizes, int array, int dimension, long *subscripts)"
    );
    let interface = interface(distributed, &name, &given, [&query, &call])?;

    let mut code = Code::default();
    super::functions(distributed, "", &mut code)?;
    let ranks = distributed.partition().ranks;
    let start = |comm: &str,
                 sizes: &str,
                 [wrong_sizes, wrong_ranks, wrong_communicator]: [i32; 3]|
     -> Result<Code> {
        let values = scop
            .parameters
            .iter()
            .map(|it| format!("{sizes}.{it}, "))
            .join("");
        let mut body = Code::of(format!("const long tw_size[] = {{{values}0}};"));
        body.line(format!("tw_array tw_arrays[{}];", described(scop).count()));
        body.governed(
            "if (!tw_describe_arrays(tw_size, tw_arrays))",
            &Code::of(format!("return {wrong_sizes};")),
        );
        body.line(format!("const int tw_count = tw_count_ranks(&{comm});"));
        body.governed(
            "if (!tw_count)",
            &Code::of(format!("return {wrong_communicator};")),
        );
        if let Some(ranks) = ranks {
            body.governed(
                &format!("if (tw_count != {ranks})"),
                &Code::of(format!("return {wrong_ranks};")),
            );
        }
        Ok(body)
    };
    describe_arrays(scop, &mut code)?;

    let mut entries = Code::default();
    let mut body = start("comm", "sizes", [-1, -1, -1])?;
    body.line(
        "return tw_list_owned(tw_divide(&comm, tw_size, tw_arrays), array, dimension, subscripts);",
    );
    entries.function(&query, &body);
    let address = |array: ArrayId| match given.contains(&array) {
        true => format!(
            "(void *){}{}",
            if is_broadcast(scop, array) { "&" } else { "" },
            layouts.variable(array)
        ),
        false => "0".to_owned(),
    };
    let mut body = start(&comm, &sizes, [1, 2, 4])?;
    body.line(format!(
        "void *const tw_blocks[] = {{{}}};",
        described(scop).map(address).join(", ")
    ));
    body.line(format!(
        "const int tw_given[] = {{{}}};",
        described(scop)
            .map(|it| u8::from(given.contains(&it)))
            .join(", ")
    ));
    body.line(format!(
        "return tw_call(tw_divide(&{comm}, tw_size, tw_arrays), tw_blocks, tw_given, tw_compute);"
    ));
    entries.function(&call, &body);

    let mut parts = runtime::parts_for(&code.to_string());
    parts.extend(
        Part::RANKS
            .into_iter()
            .chain(distributed.by_hand().map(|_| Part::Mailboxes))
            .chain([Part::Library]),
    );
    let mut head = Code::default();
    head.comment(&format!(
        "Made by Tilewright from {}.",
        source.name.rsplit('/').next().unwrap_or_default()
    ));
    let declarations = runtime::declarations(&parts);
    let definitions = runtime::definitions(&parts, &[]);
    let guard = format!("{}_H", name.to_ascii_uppercase());
    Ok((
        format!(
            "{head}#include <math.h>\n#include <stdlib.h>\n\n{declarations}{code}{definitions}\n{interface}\n{entries}"
        ),
        format!(
            "{head}#ifndef {guard}\n#define {guard}\n\n#include <mpi.h>\n\n#ifdef __cplusplus\nextern \"C\" {{\n#endif\n\n{interface}\n#ifdef __cplusplus\n}}\n#endif\n\n#endif\n"
        ),
    ))
}

fn refuse_foreign_calls(scop: &Scop) -> Result<()> {
    let parts = scop
        .statements
        .iter()
        .flat_map(|it| &it.body)
        .flat_map(|it| it.expressions())
        .flat_map(|it| it.walk());
    for part in parts {
        if let ExprKind::Call(name, _) = &part.kind
            && !is_mathematical(name)
        {
            return Err(Error::unsupported(
                part.span,
                format!("a library cannot call `{name}`, which stays in your file"),
                "make it a macro",
            ));
        }
    }
    scop.require_bodies()
}

fn interface(
    distributed: &Distributed,
    name: &str,
    given: &[ArrayId],
    [query, call]: [&str; 2],
) -> Result<Code> {
    let scop = distributed.plan().scop();
    let mut code = Code::default();
    let mut arrays = Code::default();
    let sizes = if scop.parameters.is_empty() {
        "unused".to_owned()
    } else {
        scop.parameters.join(", ")
    };
    code.line(format!("struct {name}_sizes {{ long {sizes}; }};"));
    code.blank();
    for array in given.iter().filter(|array| scop[**array].rank() > 0) {
        arrays.comment(&distributed.partition().describe(*array, &scop[*array]));
        describe_blocks(distributed, *array)?
            .iter()
            .for_each(|line| arrays.comment(line));
        arrays.line(format!(
            "{name}_array_{} = {},",
            scop[*array].name,
            slot(scop, *array)
        ));
    }
    if !arrays.is_empty() {
        code.line("enum {");
        code.indented(&arrays);
        code.line("};");
        code.blank();
    }
    code.comment("Returns how many subscripts this rank holds along a dimension of an array, or -1 for a wrong call.");
    code.comment(
        "Unless `subscripts` is null it lists them there, in increasing order. It sends nothing.",
    );
    code.line(format!("{query};"));
    code.blank();
    code.comment(
        "All ranks call this, each with its own elements of every array in dense row-major order.",
    );
    code.comment(
        "A written scalar ends with its final value on all of them. No two arrays may overlap.",
    );
    code.comment("Returns 0; or, with nothing changed, 1 for sizes that the kernel does not take,");
    code.comment("2 for a wrong number of ranks, 3 if a rank has no memory and 4 if MPI refuses the communicator.");
    code.comment(
        "If MPI fails later on, the job is aborted with a message, since the other ranks would wait for ever.",
    );
    code.comment("Threads may call it at the same time, each with a communicator of its own.");
    code.line(format!("{call};"));
    Ok(code)
}

/// What `block` means along each dimension of the array where it is not what `MPI_Type_create_darray` gives.
fn describe_blocks(distributed: &Distributed, array: ArrayId) -> Result<Vec<String>> {
    let scop = distributed.plan().scop();
    let home = distributed.partition().home(array);
    let mut lines = Vec::new();
    for (axis, dimension) in distributed
        .partition()
        .template(home.template)
        .axes
        .iter()
        .zip(&home.dimensions)
    {
        let declared = scop[array].extents[*dimension]
            .as_ref()
            .map(|extent| extent.constrain(&Space::anonymous(1)?, 0));
        let declared = declared.transpose()?;
        if axis.cut != Cut::Block
            || axis.span.is_empty()?
            || declared.is_some_and(|it| it.is_equal(&axis.span) == Ok(true))
        {
            continue;
        }
        let Range { first, last } = Range::of_coordinate(&axis.span, 0)?;
        let in_use = axis.span.params()?.compute_divs()?.coalesce()?;
        let context = in_use.remove_divs()?.hull()?;
        let text = |end: &PwAff| {
            Expr::of_function_on(end, &in_use, &context)
                .map(|it| index::to_c(&it).replace("tw_", ""))
        };
        lines.extend([
            format!(
                "Along dimension {dimension}, `block` cuts the subscripts in use, {} to {}, and not",
                text(&first)?,
                text(&last)?
            ),
            "the whole array as MPI_Type_create_darray does. Of these N each of P ranks gets ceil(N / P) in turn,"
                .to_owned(),
            "and the first and last rank also hold all that lie before and after them.".to_owned(),
        ]);
    }
    Ok(lines)
}

/// An array has its declared subscripts, or else those that the region uses.
fn describe_arrays(scop: &Scop, code: &mut Code) -> Result<()> {
    let mut body = Code::default();
    let mut reaches = Reaches::default();
    descriptors::test_assumptions(scop, |_| "return 0;".to_owned(), &mut body)?;
    descriptors::declare(scop, |_| Vec::new(), &mut body);
    for array in described(scop) {
        for (dimension, extent) in scop[array].extents.iter().enumerate() {
            let values = extent.as_ref().map_or_else(
                || scop.used_subscripts(array, dimension),
                |it| it.constrain(&Space::anonymous(1)?, 0),
            )?;
            reaches.add(
                &format!("tw_arrays[{}].used[{dimension}]", slot(scop, array)),
                &values,
            )?;
        }
    }
    reaches.print(&mut body);
    body.line("__builtin_memcpy(tw_out, tw_arrays, sizeof tw_arrays);");
    body.line("return 1;");
    code.comment("Returns 0 for sizes that the kernel does not take.");
    code.function(
        "static int tw_describe_arrays(const long *tw_size, tw_array *tw_out)",
        &with_sizes(scop, &[], &body),
    );
    Ok(())
}
