//! The one C file that checks a subject: the tagged code, its run-time, and the harness.

use tilewright_c::{
    self as c, Expr, Function, FunctionKind, Item, Stmt, Type, call, declare, field, name, print,
};
use tilewright_model::{ArrayId, Result, Storage, Stride};

use crate::cases::Case;
use crate::original;
use crate::subject::{Entry, Ranks, Subject};
use crate::tagged::Tagger;

/// After this long a run is taken not to end. The largest case needs a few seconds.
const MOST_SECONDS: i32 = 120;

pub fn text(subject: &Subject, cases: &[Case]) -> Result<String> {
    let mut tagger = Tagger::new(subject.original, subject.reordering);
    let mut generated = tagger.items(subject.items);
    let has_device = subject.items.iter().any(has_device_code);
    generated.push(Item::Function(
        tagger.function(original::function(subject.original)?),
    ));

    let mut text = String::from(include_str!("../harness/tags.h"));
    text += &subject.declarations;
    text += include_str!("../harness/tables.h");
    text += &print::items(&tables(subject, cases));
    text += &print::items(&generated);
    text += include_str!("../harness/memory.c");
    if has_device {
        text += include_str!("../harness/device.c");
    }
    if subject.ranks != Ranks::None {
        text += include_str!("../harness/mpi.c");
    }
    text += &subject.definitions;
    if let Entry::OnOwners(number) = subject.entry {
        text += "#define TW_CHECK_ON_OWNERS\n";
        if let Some(number) = number {
            text += &format!("#define tw_divide tw_divide_{number}\n");
            text += &format!("#define tw_compute tw_compute_{number}\n");
        }
    }
    text += include_str!("../harness/judge.c");
    text += &print::items(&[enter(subject)]);
    Ok(text)
}

fn has_device_code(item: &Item) -> bool {
    match item {
        Item::IfDefined(_, inner) => inner.iter().any(has_device_code),
        _ => matches!(item, Item::Device(_)),
    }
}

/// The constants and the tables that `judge.c` reads.
fn tables(subject: &Subject, cases: &[Case]) -> Vec<Item> {
    let statements = &subject.original.statements;
    let most_accesses = statements
        .iter()
        .map(|statement| statement.accesses.len())
        .max();
    let most_instances = cases.iter().map(|case| case.instances).fold(0.0, f64::max);
    // The counts are estimates, and the set of hashes must not fill up.
    let slots = 4 * subject.calls() * most_instances as usize + (1 << 16);
    let constants = vec![
        field("TW_CHECK_ARRAYS", subject.planned.arrays.len()),
        field("TW_CHECK_DESCRIBED", subject.described.len()),
        field("TW_CHECK_ACCESSES", most_accesses.unwrap_or(0)),
        field("TW_CHECK_CALLS", subject.calls()),
        field("TW_CHECK_SLOTS", slots),
        field("TW_CHECK_SECONDS", MOST_SECONDS),
    ];
    let statement_rows = statements.iter().map(|statement| {
        let arrays = statement.accesses.iter().map(|access| access.array.0);
        c::record([
            field("name", c::text(&statement.name)),
            field("accesses", statement.accesses.len()),
            field("arrays", c::array_literal(Type::INT.constant(), arrays)),
        ])
    });
    let described = subject.described.iter().map(|array| array.0);
    vec![
        Item::Enum(constants),
        table(
            "tw_check_array",
            "tw_check_arrays",
            c::list(array_rows(subject)),
        ),
        table(
            "tw_check_statement",
            "tw_check_statements",
            c::list(statement_rows),
        ),
        table("int", "tw_check_described", c::list(described)),
        table(
            "tw_check_case",
            "tw_check_cases",
            c::list(cases.iter().map(case_row)),
        ),
    ]
}

fn table(row_type: &str, table_name: &str, rows: Expr) -> Item {
    let table = declare(Type::named(row_type).constant().array(), table_name);
    Item::Variable(table.stored(c::Storage::Static).with_value(rows))
}

fn array_rows(subject: &Subject) -> Vec<Expr> {
    let mut rows = Vec::new();
    let mut first_dimension = 0;
    for id in subject.planned.array_ids() {
        let array = &subject.model_of(id)[id];
        let binding = array.binding.as_ref();
        let has_values = array.storage == Storage::External;
        let last_stride = binding.and_then(|binding| binding.strides.last());
        rows.push(c::record([
            field("name", c::text(&array.name)),
            field("rank", array.rank()),
            field("pointers", binding.map_or(0, |binding| binding.pointers)),
            field("first_dimension", first_dimension),
            field("has_values", has_values),
            field("is_written", subject.planned.is_written(id)),
            field("is_result", has_values && array.live_out),
            field("is_dense", last_stride != Some(&Stride::Given)),
        ]));
        first_dimension += array.rank();
    }
    rows
}

fn case_row(case: &Case) -> Expr {
    let ranges = case.boxes.iter().flatten();
    c::record([
        field("ranks", case.ranks),
        field("is_large", case.is_large),
        field(
            "sizes",
            c::longs(case.sizes.iter().map(|(_, value)| *value)),
        ),
        field(
            "boxes",
            c::longs(ranges.flat_map(|range| [range.first, range.last])),
        ),
    ])
}

/// `tw_check_enter`, which calls the code as the user's program would.
fn enter(subject: &Subject) -> Item {
    let body = match subject.entry {
        Entry::OnOwners(_) => Vec::new(),
        Entry::OnOneProcess => vec![call!("tw_compute", "tw_size", "tw_arrays").into()],
        Entry::Region(function) => vec![call_region(subject, function)],
        Entry::ResidentRegion(function) => {
            let mut body = vec![call_region(subject, function); subject.calls()];
            body.push(call!("tilewright_need", "TILEWRIGHT_EVERYTHING").into());
            body
        }
    };
    let parameters = vec![
        declare(Type::LONG.constant().pointer(), "tw_size"),
        declare(Type::named("tw_array").pointer(), "tw_arrays"),
    ];
    Item::Function(Function::new(
        FunctionKind::Static,
        "tw_check_enter",
        parameters,
        body,
    ))
}

fn call_region(subject: &Subject, function: &str) -> Stmt {
    let mut bases = Vec::new();
    let mut strides = Vec::new();
    for (slot, ArrayId(array)) in subject.described.iter().enumerate() {
        let Some(binding) = &subject.planned.arrays[*array].binding else {
            continue;
        };
        let descriptor = name("tw_arrays").at(slot);
        bases.push(descriptor.clone().member("base"));
        for (dimension, stride) in (binding.pointers..).zip(&binding.strides) {
            if *stride == Stride::Given {
                strides.push(descriptor.clone().member("stride").at(dimension));
            }
        }
    }
    let bases = c::array_literal(Type::Void.pointer().constant(), bases);
    let is_done = call!(function, "tw_size", bases, c::longs(strides));
    let refusal = call!(
        "TW_CHECK_FAIL",
        c::text("the code leaves the region to the original loops")
    );
    c::if_then(!is_done, vec![refusal.into()])
}
