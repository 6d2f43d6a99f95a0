//! The host's part: it allocates, copies in, runs the loops around the launches, and copies out.
//!
//! What is copied is listed by a function, in runs along the last dimension. So no element is
//! touched on the host that the original does not touch. If the arrays [stay](Stay) on the device,
//! the run-time copies only those of the listed elements that the other side lacks.

use tilewright_c::lower::index;
use tilewright_c::{
    self as c, Expr, Function, FunctionKind, Initializer, Item, Stmt, Type, call, declare, field,
    name,
};
use tilewright_gpu::Resident;
use tilewright_isl::ast::Expr as Index;
use tilewright_isl::{PwAff, Set};
use tilewright_model::{self as model, Result, Scop};

use super::{Offload, Stay, portable};
use crate::descriptors::Widenings;
use crate::hooks;
use crate::layout::{arrays_parameter, descriptor, longs_parameter, with_sizes};
use crate::loops::{Run, element_loops, in_runs};

/// The address of the `tw_gpu_call` that describes the running region.
pub fn running_call() -> Expr {
    name("tw_call").address()
}

/// `tw_compute<tag>`, after the functions that list its copies. The driver loads the kernels from
/// what `device_code` names.
pub fn items(offload: &Offload, device_code: &str, tag: &str) -> Result<Vec<Item>> {
    let scop = offload.mapping.plan().scop();
    let mut items = Vec::new();
    let mut widenings = Widenings::default();
    let mut rows = Vec::new();
    for (position, resident) in offload.mapping.residents().iter().enumerate() {
        let on_device = name("tw_resident").at(position);
        let space = resident.elements.space()?;
        for dimension in 0..resident.elements.rank()? {
            let subscript = PwAff::coordinate(&space, dimension)?.to_map()?;
            let used = resident.elements.apply(&subscript)?.coalesce()?;
            widenings.add(on_device.clone().member("used").at(dimension), &used)?;
        }
        let row = array_row(offload, resident, &format!("{position}{tag}"), &mut items)?;
        rows.push(Initializer::from(row));
    }

    let call = c::record([
        field("module", name("tw_module").address()),
        field("arrays", "tw_resident"),
        field("count", rows.len()),
        field("size", "tw_size"),
        field("size_count", scop.parameters.len()),
    ]);
    let (enter, leave) = match offload.stay {
        Stay::OneCall => ("tw_gpu_copy_in", "tw_gpu_copy_out"),
        Stay::UntilHooksAsk => ("tw_gpu_enter_mirrors", "tw_gpu_leave_to_hooks"),
        Stay::UntilSent => ("tw_gpu_enter_mirrors", "tw_gpu_leave_mirrors"),
    };
    let table = Type::named("tw_gpu_array").array();
    let mut body = module(offload, device_code);
    body.extend([
        c::variable(table, "tw_resident", c::record(rows)),
        c::variable(Type::named("tw_gpu_call").constant(), "tw_call", call),
        call!("tw_gpu_open", running_call()).into(),
        c::comment("The device holds the box around each array's used elements."),
    ]);
    body.extend(widenings.into_statements());
    body.push(call!(enter, running_call()).into());
    body.extend(offload.launches.clone());
    body.push(call!(leave, running_call()).into());
    let compute = Function::new(
        FunctionKind::Static,
        format!("tw_compute{tag}"),
        vec![longs_parameter("tw_size"), arrays_parameter()],
        with_sizes(scop, &[], body),
    );
    items.push(compute.described("Computes the region on the device."));
    Ok(items)
}

/// The array's `tw_gpu_array`. Its listers, whose names end in `suffix`, are added to `items`.
fn array_row(
    offload: &Offload,
    resident: &Resident,
    suffix: &str,
    items: &mut Vec<Item>,
) -> Result<Expr> {
    let scop = offload.mapping.plan().scop();
    let array = &scop[resident.array];
    let mut fields = vec![
        field("name", c::text(&array.name)),
        field("host", descriptor(scop, resident.array).address()),
    ];
    if resident.is_argument {
        fields.push(field("is_argument", 1));
        return Ok(c::record(fields));
    }
    for (way, elements) in [("in", &resident.copied_in), ("out", &resident.copied_out)] {
        let Some(elements) = elements else { continue };
        let function = lister(scop, format!("tw_{way}{suffix}"), elements)?;
        fields.push(field(&format!("copied_{way}"), &function.name));
        let purpose = format!("Lists the elements of {} to copy {way}.", array.name);
        items.push(function.described(purpose));
    }
    let kernels = offload.mapping.kernels().iter();
    let mut reduced = kernels.flat_map(|kernel| kernel.reduced_scalars());
    if reduced.any(|reduced| reduced.array == resident.array) {
        fields.push(field("is_reduced", 1));
    }
    if offload.stay == Stay::UntilHooksAsk {
        fields.push(field("kind", hooks::kind_of(array)));
    }
    Ok(c::record(fields))
}

/// The table of the kernels, and `tw_module`.
fn module(offload: &Offload, device_code: &str) -> Vec<Stmt> {
    let scop = offload.mapping.plan().scop();
    let mut rows = Vec::new();
    for kernel in &offload.kernels {
        let mut fields = vec![
            field("name", c::text(&kernel.function.name)),
            field("threads", c::list(kernel.threads)),
            field("narrow_limit", kernel.narrow_limit),
        ];
        if kernel.leaves_partials {
            fields.push(field("leaves_partials", 1));
        }
        rows.push(c::record(fields));
    }
    let mut terms = scop.statements.iter().flat_map(portable::terms);
    let needs_double = terms.any(|term| term.ty == model::Type::Double);
    let module = c::record([
        field("code", device_code),
        field("kernels", "tw_kernels"),
        field("count", rows.len()),
        field("needs_double", needs_double),
    ]);
    let table = declare(Type::named("tw_gpu_kernel").array(), "tw_kernels");
    let table = table.stored(c::Storage::Static).with_value(c::list(rows));
    vec![
        table.into(),
        c::variable(Type::named("tw_gpu_module").constant(), "tw_module", module),
    ]
}

/// A `tw_gpu_lister` for these elements.
fn lister(scop: &Scop, function: String, elements: &Set) -> Result<Function> {
    let copy = |run: Run| {
        let first = run.start.last().cloned().unwrap_or(Index::Integer(0));
        let length = index::sum([index::difference(&run.last, &first), Index::Integer(1)]);
        Stmt::from(call!(
            "tw_gpu_run",
            "tw_visitor",
            c::longs(run.start),
            length
        ))
    };
    let body = with_sizes(scop, &[], in_runs(&element_loops(elements)?, &copy));
    let parameters = vec![
        longs_parameter("tw_size"),
        declare(Type::named("tw_gpu_visitor").pointer(), "tw_visitor"),
    ];
    Ok(Function::new(
        FunctionKind::Static,
        function,
        parameters,
        body,
    ))
}
