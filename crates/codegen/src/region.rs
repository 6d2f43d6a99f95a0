//! The function that takes a region's place in a C file: it tests what the model assumed, and then
//! computes the region or returns 0 for the original loops to run.

use itertools::Itertools;
use tilewright_c::Site;
use tilewright_comm::{Distributed, Residence};
use tilewright_isl::Space;
use tilewright_model::{ArrayId, Error, Result, Scop, Source, Span, Storage};

use crate::code::{Code, string_literal};
use crate::descriptors::{self, Reaches};
use crate::inspector::Inspector;
use crate::layout::{described, slot, with_sizes};
use crate::{Work, index, mpi, site};

/// The text that replaces one region.
#[derive(Debug, Clone)]
pub struct Region {
    pub(crate) span: Span,
    pub(crate) prototype: String,
    /// What stands before the original loops.
    pub(crate) opening: String,
    pub(crate) functions: Code,
}

/// Whether the array could share memory with another, and one of the two is written.
fn needs_overlap_test(scop: &Scop, array: ArrayId) -> bool {
    let Some(own) = &scop[array].binding else {
        return false;
    };
    let clashes = |other: ArrayId| {
        scop[other]
            .binding
            .as_ref()
            .is_some_and(|it| own.may_overlap(it))
            && (scop.is_written(array) || scop.is_written(other))
    };
    own.pointers > 0 && scop.is_written(array) || scop.array_ids().any(clashes)
}

/// Whether two different subscripts of a written array could name one element.
fn needs_row_test(scop: &Scop, array: ArrayId) -> bool {
    scop.is_written(array)
        && scop[array]
            .binding
            .as_ref()
            .is_some_and(|binding| binding.strides.len() > 1)
}

/// `number` tells the regions of one file apart.
pub fn region(source: &Source, site: &Site, work: &Work, number: usize) -> Result<Region> {
    let scop = work.scop();
    let tag = format!("_{number}");
    let line = source.position(site.span.start).0;
    let mut functions = Code::default();
    functions.comment(&format!("The region at line {line}."));
    functions.line(format!("#ifdef {}", site::same_branches_macro(number)));
    functions.blank();
    work.functions(&tag, &mut functions)?;
    let has_ranks = matches!(work, Work::Ranks(_));
    if let Work::Ranks(distributed) = work {
        registration(distributed, &tag, line, &mut functions);
    }

    let count = described(scop).count();
    let fall_back =
        |reason: &str| format!("tilewright_fall_back({line}, {})", string_literal(reason));
    let mut body = Code::default();
    descriptors::test_assumptions(
        scop,
        |reason| format!("return {};", fall_back(reason)),
        &mut body,
    )?;
    let (addresses, strides) = describe(scop, site, &mut body);
    let inspector = find_ranges(scop, has_ranks, &mut body)?;
    body.line("int tw_done = 1;");
    let require = |test: String, otherwise: &str, body: &mut Code| {
        body.governed(
            &format!("if (tw_done && !{test})"),
            &Code::of(format!("tw_done = {};", fall_back(otherwise))),
        );
    };
    for array in
        described(scop).filter(|array| !has_ranks && scop[*array].storage == Storage::Temporary)
    {
        require(
            format!("tw_allocate(&tw_arrays[{}])", slot(scop, array)),
            &format!("there is no memory for {}", scop[array].name),
            &mut body,
        );
    }
    if let Some(inspector) = inspector {
        inspector.function(scop, &tag, &mut functions)?;
        body.governed(
            "if (tw_done)",
            &Code::of(format!("tw_inspect{tag}(tw_size, tw_arrays);")),
        );
    }
    for array in described(scop).filter(|array| needs_row_test(scop, *array)) {
        require(
            format!("tw_rows_apart(&tw_arrays[{}])", slot(scop, array)),
            &format!("a subscript of {} leaves its row", scop[array].name),
            &mut body,
        );
    }
    if scop
        .array_ids()
        .any(|array| needs_overlap_test(scop, array))
    {
        require(
            format!("tw_arrays_apart(tw_arrays, {count})"),
            "its arrays overlap",
            &mut body,
        );
    }
    if matches!(work, Work::Device(_)) {
        require(
            "(tw_rounding() == 0)".to_owned(),
            "the device cannot round as the caller does",
            &mut body,
        );
    }
    let run = match work {
        Work::Ranks(distributed) => {
            let launch = if distributed.residence() == Residence::OwnersInLoop {
                "tw_launch_resident"
            } else {
                "tw_launch"
            };
            format!("tw_done = {launch}(&tw_region{tag}, tw_size, tw_arrays);")
        }
        _ => format!("tw_compute{tag}(tw_size, tw_arrays);"),
    };
    body.governed("if (tw_done)", &Code::of(run));
    body.governed(
        "if (tw_done)",
        &Code::of(format!("tw_trace(\"generated\", {line}, \"\");")),
    );
    body.line(format!("tw_release(tw_arrays, {count});"));
    body.line("return tw_done;");
    let name = format!("tilewright_region{tag}");
    let whole = with_sizes(scop, &[], &body);
    functions
        .comment("Returns 0, with nothing changed, if what the compiler assumed does not hold.");
    functions.function(
        &format!(
            "static int {name}(const long *tw_size, void *const *tw_data, const long *tw_stride)"
        ),
        &whole,
    );
    functions.line("#endif");
    functions.blank();

    let sizes = index::list(site.parameters.iter().map(|value| format!("(long){value}")));
    let data = if addresses.is_empty() {
        "0".to_owned()
    } else {
        format!("(void *const[]){{{}}}", addresses.join(", "))
    };
    let call = format!(
        "{name}(\n        {sizes},\n        {data},\n        {})",
        index::list(strides)
    );
    let prototype = format!(
        "static int {name}(const long *, void *const *, const long *) __attribute__((__unused__));"
    );
    Ok(Region {
        span: site.span,
        prototype,
        opening: site::opening(site, number, line, &call),
        functions,
    })
}

/// Declares the descriptors. Returns the addresses and strides that the call must pass for them.
fn describe(scop: &Scop, site: &Site, code: &mut Code) -> (Vec<String>, Vec<String>) {
    let mut addresses = Vec::new();
    let mut strides = Vec::new();
    let fields = |array: ArrayId| {
        let Some(binding) = &scop[array].binding else {
            return vec![".object = -1".to_owned()];
        };
        let object = if needs_overlap_test(scop, array) {
            binding.object as i64
        } else {
            -1
        };
        let mut fields = vec![
            format!(".object = {object}"),
            format!(".base = tw_data[{}]", addresses.len()),
        ];
        addresses.push(format!("(void *){}", site.addresses[&array].base));
        let mut given = site.addresses[&array].strides.iter();
        fields.extend((binding.pointers > 0).then(|| format!(".pointers = {}", binding.pointers)));
        let passed = binding.strides.iter().map(|stride| {
            if *stride == tilewright_model::Stride::Unit {
                return "1".to_owned();
            }
            strides.extend(given.next().cloned());
            format!("tw_stride[{}]", strides.len() - 1)
        });
        let all = vec!["0".to_owned(); binding.pointers]
            .into_iter()
            .chain(passed)
            .join(", ");
        fields.extend((!all.is_empty()).then(|| format!(".stride = {{{all}}}")));
        fields
    };
    descriptors::declare(scop, fields, code);
    (addresses, strides)
}

/// Fills in the used subscripts. Those computed from data are found by the returned inspector,
/// or else taken to stay inside the declared extents.
fn find_ranges(scop: &Scop, has_ranks: bool, code: &mut Code) -> Result<Option<Inspector>> {
    let mut reaches = Reaches::default();
    let mut watched = Vec::new();
    let is_allocated = |array: ArrayId| has_ranks || scop[array].storage == Storage::Temporary;
    for array in described(scop).filter(|it| {
        is_allocated(*it) || needs_overlap_test(scop, *it) || needs_row_test(scop, *it)
    }) {
        for dimension in 0..scop[array].rank() {
            let range = format!("tw_arrays[{}].used[{dimension}]", slot(scop, array));
            reaches.add(&range, &scop.used_subscripts(array, dimension)?)?;
            let Some((_, access)) = scop
                .accesses_to(array)
                .find(|(_, access)| access.subscripts[dimension].affine().is_none())
            else {
                continue;
            };
            if !is_allocated(array) && Inspector::new(scop, vec![(array, dimension)]).is_some() {
                watched.push((array, dimension));
            } else if let Some(extent) = &scop[array].extents[dimension] {
                reaches.add(&range, &extent.constrain(&Space::anonymous(1)?, 0)?)?;
            } else {
                let message = format!(
                    "this subscript depends on what the region computes, so {} may overlap another array",
                    scop[array].name
                );
                return Err(Error::unsupported(
                    access.span,
                    message,
                    "declare its size, as in `double x[n]`, or make the pointers `restrict`",
                ));
            }
        }
    }
    reaches.print(code);
    Ok(if watched.is_empty() {
        None
    } else {
        Inspector::new(scop, watched)
    })
}

/// Makes the region known to the ranks that wait to serve it.
fn registration(distributed: &Distributed, tag: &str, line: usize, code: &mut Code) {
    let scop = distributed.plan().scop();
    let mut serve = Code::default();
    mpi::start(distributed, tag, &mut serve);
    serve.line(format!("tw_compute{tag}(&tw_all);"));
    serve.line("tw_dissolve(&tw_all);");
    code.function(
        &format!("static void tw_serve{tag}(const long *tw_size, tw_array *tw_arrays)"),
        &serve,
    );
    let sizes = scop.parameters.len();
    let arrays = described(scop).count();
    let resident = if distributed.residence() == Residence::OwnersInLoop {
        ", .resident = 1"
    } else {
        ""
    };
    code.line(format!(
        "static tw_region tw_region{tag} = {{.serve = tw_serve{tag}, .line = {line}, .sizes = {sizes}, .arrays = {arrays}{resident}}};"
    ));
    code.blank();
    code.function(
        &format!("__attribute__((constructor(101))) static void tw_register{tag}(void)"),
        &Code::of(format!("tw_register(&tw_region{tag});")),
    );
}
