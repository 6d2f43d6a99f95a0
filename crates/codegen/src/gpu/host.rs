//! The host's part: it allocates, copies in, runs the loops around the launches, and copies out.
//!
//! What is copied is listed by a function, in runs along the last dimension. So no element is
//! touched on the host that the original does not touch.

use tilewright_c::lower::index;
use tilewright_c::{
    self as c, Expr, Function, FunctionKind, Initializer, Item, Stmt, Type, call, declare, field,
    name,
};
use tilewright_gpu::Mapping;
use tilewright_isl::ast::Expr as Index;
use tilewright_isl::{PwAff, Set};
use tilewright_model::{self as model, Result, Scop};

use super::launch::kernel_name;
use super::portable;
use crate::descriptors::Widenings;
use crate::layout::{arrays_parameter, descriptor, longs_parameter, with_sizes};
use crate::loops::{Run, element_loops, in_runs};

/// `tw_compute<tag>`, after the functions that list its copies. The driver loads the kernels from
/// what `device_code` names.
pub fn items(
    mapping: &Mapping,
    device_code: &str,
    launches: Vec<Stmt>,
    tag: &str,
) -> Result<Vec<Item>> {
    let scop = mapping.plan().scop();
    let mut items = Vec::new();
    let mut widenings = Widenings::default();
    let mut copies_in = Vec::new();
    let mut copies_out = Vec::new();
    for (position, resident) in mapping.residents().iter().enumerate() {
        let on_device = name("tw_resident").at(position);
        let space = resident.elements.space()?;
        for dimension in 0..resident.elements.rank()? {
            let subscript = PwAff::coordinate(&space, dimension)?.to_map()?;
            let used = resident.elements.apply(&subscript)?.coalesce()?;
            widenings.add(on_device.clone().member("used").at(dimension), &used)?;
        }
        for (way, elements, copies) in [
            ("in", &resident.copied_in, &mut copies_in),
            ("out", &resident.copied_out, &mut copies_out),
        ] {
            let Some(elements) = elements else { continue };
            let function = lister(scop, format!("tw_{way}{position}{tag}"), elements)?;
            let copy = format!("tw_gpu_copy_{way}");
            copies.push(call!(copy, on_device.clone().address(), &function.name, "tw_size").into());
            let array = &scop[resident.array].name;
            items.push(function.described(format!("Lists the elements of {array} to copy {way}.")));
        }
    }

    let count = mapping.residents().len();
    let mut body = tables(mapping, device_code);
    body.push(
        call!(
            "tw_gpu_open",
            name("tw_module").address(),
            "tw_resident",
            count
        )
        .into(),
    );
    body.push(c::comment(
        "The device holds the box around each array's used elements.",
    ));
    body.extend(widenings.into_statements());
    body.push(call!("tw_gpu_allocate", "tw_resident", count).into());
    body.extend([copies_in, launches, copies_out].concat());
    body.push(call!("tw_gpu_close", "tw_resident", count).into());
    let compute = Function::new(
        FunctionKind::Static,
        format!("tw_compute{tag}"),
        vec![longs_parameter("tw_size"), arrays_parameter()],
        with_sizes(scop, &[], body),
    );
    items.push(compute.described("Computes the region on the device."));
    Ok(items)
}

/// The tables of the kernels and of the arrays on the device.
fn tables(mapping: &Mapping, device_code: &str) -> Vec<Stmt> {
    let scop = mapping.plan().scop();
    let kernels = mapping
        .kernels()
        .iter()
        .enumerate()
        .map(|(number, kernel)| {
            c::list([
                c::text(kernel_name(number)),
                c::list(kernel.threads),
                Expr::from(0),
            ])
        });
    let kernel_table = declare(Type::named("tw_gpu_kernel").array(), "tw_kernels");
    let mut terms = scop.statements.iter().flat_map(portable::terms);
    let module = c::record([
        field("code", device_code),
        field("kernels", "tw_kernels"),
        field("count", mapping.kernels().len()),
        field(
            "needs_double",
            terms.any(|term| term.ty == model::Type::Double),
        ),
    ]);
    let residents = mapping.residents().iter().map(|resident| {
        Initializer::from(c::record([
            field("name", c::text(&scop[resident.array].name)),
            field("host", descriptor(scop, resident.array).address()),
        ]))
    });
    vec![
        kernel_table
            .stored(c::Storage::Static)
            .with_value(c::list(kernels))
            .into(),
        c::variable(Type::named("tw_gpu_module").constant(), "tw_module", module),
        c::variable(
            Type::named("tw_gpu_array").array(),
            "tw_resident",
            c::record(residents),
        ),
    ]
}

/// A `tw_gpu_lister` for these elements.
fn lister(scop: &Scop, function: String, elements: &Set) -> Result<Function> {
    let copy = |run: Run| {
        let first = run.start.last().cloned().unwrap_or(Index::Integer(0));
        let length = index::sum([index::difference(&run.last, &first), Index::Integer(1)]);
        Stmt::from(call!(
            "tw_gpu_run",
            "tw_copying",
            c::longs(run.start),
            length
        ))
    };
    let body = with_sizes(scop, &[], in_runs(&element_loops(elements)?, &copy));
    let parameters = vec![
        longs_parameter("tw_size"),
        declare(Type::named("tw_gpu_copying").pointer(), "tw_copying"),
    ];
    Ok(Function::new(
        FunctionKind::Static,
        function,
        parameters,
        body,
    ))
}
