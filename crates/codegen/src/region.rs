//! The function that takes a region's place in a C file.
//!
//! It tests what the model assumed, and then computes the region. If a test fails it returns 0
//! with nothing changed, and the original loops run:
//!
//! ```c
//! static int tilewright_region_1(const long *tw_size, void *const *tw_data, const long *tw_stride)
//! {
//!   tw_array tw_arrays[] = { .. };
//!   int tw_done = 1;
//!   if (tw_done && !tw_arrays_apart(tw_arrays, 2))
//!     tw_done = tilewright_fall_back(12, "its arrays overlap");
//!   if (tw_done)
//!     tw_compute_1(tw_size, tw_arrays);
//!   return tw_done;
//! }
//! ```

use tilewright_c::passes::use_suggested_names;
use tilewright_c::{
    self as c, Choice, Expr, Friend, Function, FunctionKind, Initializer, Item, Language, Need,
    Site, Stmt, Type, call, declare, field, name,
};
use tilewright_comm::{Distributed, Residence, has_open_rows};
use tilewright_isl::Space;
use tilewright_model::{
    ArrayId, BinaryOp, Error, Path, Result, Scop, Source, Span, Storage, Stride,
};

use crate::descriptors::{self, Widenings};
use crate::inspector::{Dimension, Inspector};
use crate::layout::{described, descriptor, longs_parameter, with_sizes};
use crate::runtime::is_of_lanes;
use crate::work::Work;
use crate::{cpu, mpi, site};

/// With fewer instances than this the data lie in the caches, and threads do not pay yet.
const FEWEST_INSTANCES: i32 = 32_768;

/// What replaces one region.
#[derive(Debug, Clone)]
pub struct RegionCode {
    pub(crate) span: Span,
    pub(crate) prototype: String,
    /// What stands before the original loops.
    pub(crate) opening: String,
    /// What stands after them.
    pub(crate) closing: String,
    /// The private members that it names.
    pub(crate) friends: Vec<Friend>,
    /// The classes that must be declared before the user's text.
    pub(crate) declarations: Vec<String>,
    /// Whether it leaves its arrays on the ranks, or on the device.
    pub is_resident: bool,
    /// What must be on rank 0 before it starts, if other regions have left arrays on the ranks.
    pub(crate) need: Need,
    /// The function that the user's code calls. It takes the values of the parameters, the address
    /// of each array that has a binding, and those arrays' given strides.
    pub entry: String,
    /// That function, after all that it needs.
    pub items: Vec<Item>,
}

/// `number` tells the regions of one file apart.
pub fn region(source: &Source, site: &Site, work: &Work, number: usize) -> Result<RegionCode> {
    let builder = Builder {
        scop: work.scop(),
        work,
        tag: format!("_{number}"),
        line: source.location(site.span.start).1,
    };
    let mut items = work.items(&builder.tag)?;
    if let Some(distributed) = work.distributed() {
        items.extend(builder.registration(distributed));
    }
    let entry = format!("tilewright_region{}", builder.tag);
    let body = builder.entry_body(site.choice, &mut items)?;
    let parameters = vec![
        longs_parameter("tw_size"),
        declare(Type::Void.pointer().constant().pointer(), "tw_data"),
        longs_parameter("tw_stride"),
    ];
    let function = Function::new(FunctionKind::Static, &entry, parameters, body);
    items.push(function.returning(Type::INT).described(
        "Takes the region's place. Returns 0, with nothing changed, if what the compiler assumed \
         does not hold.",
    ));
    use_suggested_names(&mut items);

    let call = entry_call(builder.scop, site, &entry);
    let is_resident = work.is_resident();
    Ok(RegionCode {
        is_resident,
        need: if is_resident {
            site::need(site)
        } else {
            Need::Everything
        },
        span: site.span,
        prototype: format!(
            "static int {entry}(const long *, void *const *, const long *)\n    \
             __attribute__((__unused__));\n"
        ),
        opening: match site.language {
            Language::C => site::opening(site, number, builder.line, &call),
            Language::Cpp => site::cpp::opening(site, number, builder.line, &call),
        },
        declarations: site.instantiation.declarations.clone(),
        friends: site.friends.clone(),
        closing: site::closing(site, number),
        entry,
        items: vec![
            Item::Comment(format!("The region at line {}.", builder.line)),
            Item::IfDefined(site::same_branches_macro(number), items),
        ],
    })
}

/// The call in the user's function, whose arguments are in the user's own terms.
fn entry_call(scop: &Scop, site: &Site, entry: &str) -> Expr {
    let users = |text: &String| Expr::Verbatim(text.clone());
    let sizes = site
        .parameters
        .iter()
        .map(|value| users(value).cast(Type::LONG));
    let mut bases = Vec::new();
    let mut strides = Vec::new();
    for array in described(scop).filter(|array| scop[*array].binding.is_some()) {
        let address = &site.addresses[&array];
        let base = match (&address.copied, site.language) {
            (Some(value), Language::Cpp) => {
                let element = scop[array].element.spelling();
                call!(format!("tilewright_address<{element}>"), users(value))
            }
            _ => users(&address.base),
        };
        bases.push(base.cast(Type::Void.pointer()));
        strides.extend(&address.strides);
    }
    if site.language == Language::Cpp {
        // Braces do not narrow in C++.
        let as_long = |stride: &String| users(&format!("({stride})")).cast(Type::LONG);
        let sizes = site::cpp::temporary_array("long", sizes.collect());
        let strides =
            site::cpp::temporary_array("long", strides.into_iter().map(as_long).collect());
        return call!(
            entry,
            sizes,
            site::cpp::temporary_array("void *", bases),
            strides
        );
    }
    let strides = strides.into_iter().map(users);
    let bases = c::array_literal(Type::Void.pointer().constant(), bases);
    call!(entry, c::longs(sizes), bases, c::longs(strides))
}

/// Whether the array could share memory with another, and one of the two is written.
fn needs_overlap_test(scop: &Scop, array: ArrayId) -> bool {
    let Some(binding) = &scop[array].binding else {
        return false;
    };
    // Two pointers of one table may lead to the same row.
    if binding.pointers > 0 && scop.is_written(array) {
        return true;
    }
    scop.array_ids().any(|other| {
        let others_binding = scop[other].binding.as_ref();
        others_binding.is_some_and(|others| binding.may_overlap(others))
            && (scop.is_written(array) || scop.is_written(other))
    })
}

/// Whether two different subscripts of a written array could name one element.
fn needs_row_test(scop: &Scop, array: ArrayId) -> bool {
    let binding = scop[array].binding.as_ref();
    scop.is_written(array) && binding.is_some_and(|binding| binding.strides.len() > 1)
}

struct Builder<'a> {
    scop: &'a Scop,
    work: &'a Work,
    tag: String,
    line: usize,
}

impl Builder<'_> {
    /// The entry function's statements. The inspector, if there is one, is added to `items`.
    fn entry_body(&self, choice: Choice, items: &mut Vec<Item>) -> Result<Vec<Stmt>> {
        let scop = self.scop;
        let count = described(scop).count();
        let mut body = descriptors::test_assumptions(scop, |reason| {
            Stmt::Return(Some(self.fall_back(reason)))
        })?;
        if choice != Choice::Marked {
            body.extend(leave_if_short(scop, self.work.is_resident())?);
        }
        body.push(c::comment(
            "Where the arrays are, and which of their subscripts are used.",
        ));
        body.extend(self.descriptors());
        let mut widenings = Widenings::default();
        let inspector = self.find_ranges(&mut widenings)?;
        body.extend(widenings.into_statements());

        body.push(c::variable(Type::INT, "tw_done", 1));
        for array in described(scop) {
            if self.is_temporary_in_use(array) && self.work.distributed().is_none() {
                let is_allocated = call!("tw_allocate", descriptor(scop, array).address());
                let reason = format!("there is no memory for {}", scop[array].name);
                body.push(self.require(is_allocated, &reason));
            }
        }
        if let Some(inspector) = inspector {
            items.push(inspector.function(scop, &self.tag)?);
            body.push(if_all_is_well(call!(
                self.own("inspect"),
                "tw_size",
                "tw_arrays"
            )));
        }
        for array in described(scop).filter(|array| needs_row_test(scop, *array)) {
            let are_apart = call!("tw_rows_apart", descriptor(scop, array).address());
            let reason = format!("a subscript of {} leaves its row", scop[array].name);
            body.push(self.require(are_apart, &reason));
        }
        if scop
            .array_ids()
            .any(|array| needs_overlap_test(scop, array))
        {
            let are_apart = call!("tw_arrays_apart", "tw_arrays", count);
            body.push(self.require(are_apart, "its arrays overlap"));
        }
        if speculates(items) {
            let is_quiet = !call!("tw_may_trap");
            body.push(self.require(is_quiet, "floating-point exceptions are set to trap"));
        }
        if !self.work.offloads().is_empty() {
            let is_default = call!("tw_rounding").equals(0);
            body.push(self.require(is_default, "the device cannot round as the caller does"));
        }
        body.extend([
            if_all_is_well(self.compute()),
            if_all_is_well(call!(
                "tw_trace",
                c::text("generated"),
                self.line,
                c::text("")
            )),
            call!("tw_release", "tw_arrays", count).into(),
            Stmt::Return(Some(name("tw_done"))),
        ]);
        Ok(with_sizes(scop, &[], body))
    }

    /// Whether the array is a temporary, and some statement works on it and not on a copy.
    fn is_temporary_in_use(&self, array: ArrayId) -> bool {
        let tree = self.work.plan().tree();
        let uses_array = |path: &Path| {
            let mut accesses = self.scop[path.leaf.statement].accesses.iter();
            accesses.any(|access| access.array == array)
                && tree.steps_to_copy(path, array).is_none()
        };
        self.scop[array].storage == Storage::Temporary && tree.paths().iter().any(uses_array)
    }

    /// A name of this region's, such as `tw_compute_1`.
    fn own(&self, word: &str) -> String {
        format!("tw_{word}{}", self.tag)
    }

    /// A call that reports why the original loops run, and gives 0.
    fn fall_back(&self, reason: &str) -> Expr {
        call!("tilewright_fall_back", self.line, c::text(reason))
    }

    fn require(&self, test: Expr, otherwise: &str) -> Stmt {
        let give_up = name("tw_done").assign(self.fall_back(otherwise));
        c::if_then(name("tw_done").and(!test), vec![give_up.into()])
    }

    fn compute(&self) -> Expr {
        let Some(distributed) = self.work.distributed() else {
            return call!(self.own("compute"), "tw_size", "tw_arrays");
        };
        let launch = if distributed.residence() == Residence::Resident {
            "tw_launch_resident"
        } else {
            "tw_launch"
        };
        let region = name(self.own("region")).address();
        name("tw_done").assign(call!(launch, region, "tw_size", "tw_arrays"))
    }

    /// The table of descriptors, filled from `tw_data` and `tw_stride`.
    fn descriptors(&self) -> Vec<Stmt> {
        let mut bases = 0..;
        let mut given_strides = 0..;
        let next =
            |positions: &mut std::ops::RangeFrom<usize>| positions.next().unwrap_or_default();
        descriptors::declare(self.scop, |array| -> Vec<Initializer> {
            let Some(binding) = &self.scop[array].binding else {
                return vec![field("object", -1)];
            };
            let mut fields = Vec::new();
            if needs_overlap_test(self.scop, array) {
                fields.push(field("object", binding.object));
            } else {
                fields.push(field("object", -1));
            }
            fields.push(field("base", name("tw_data").at(next(&mut bases))));
            if binding.pointers > 0 {
                fields.push(field("pointers", binding.pointers));
            }
            let mut strides = vec![Expr::from(0); binding.pointers];
            for stride in &binding.strides {
                strides.push(match stride {
                    Stride::Unit => Expr::from(1),
                    Stride::Given => name("tw_stride").at(next(&mut given_strides)),
                });
            }
            if !strides.is_empty() {
                fields.push(field("stride", c::list(strides)));
            }
            fields
        })
    }

    /// Finds the used subscripts of each array that is allocated or tested. Those computed from
    /// data are found by the returned inspector, or else taken to stay inside the declared extents.
    fn find_ranges(&self, widenings: &mut Widenings) -> Result<Option<Inspector>> {
        let scop = self.scop;
        let mut watched = Vec::new();
        for array in described(scop) {
            let is_allocated = self.work.distributed().is_some() || self.is_temporary_in_use(array);
            if !is_allocated && !needs_overlap_test(scop, array) && !needs_row_test(scop, array) {
                continue;
            }
            for position in 0..scop[array].rank() {
                let range = descriptor(scop, array).member("used").at(position);
                widenings.add(range.clone(), &scop.used_subscripts(array, position)?)?;
                let mut accesses = scop.accesses_to(array).map(|(_, access)| access);
                let by_data =
                    accesses.find(|access| access.subscripts[position].affine().is_none());
                let Some(access) = by_data else {
                    continue;
                };
                let dimension = Dimension { array, position };
                // The host's copy of a resident index array may be out of date.
                let may_inspect = !is_allocated && !self.work.is_resident();
                if may_inspect && Inspector::new(scop, vec![dimension]).is_some() {
                    watched.push(dimension);
                } else if let Some(extent) = &scop[array].extents[position] {
                    widenings.add(range, &extent.constrain(&Space::anonymous(1)?, 0)?)?;
                } else {
                    return Err(unknown_overlap(&scop[array].name, access.span));
                }
            }
        }
        if watched.is_empty() {
            return Ok(None);
        }
        Ok(Inspector::new(scop, watched))
    }

    /// Makes the region known to the ranks that wait to serve it.
    fn registration(&self, distributed: &Distributed) -> [Item; 3] {
        let mut body = mpi::start(distributed, &self.tag);
        body.push(call!(self.own("compute"), mpi::context().address()).into());
        body.push(call!("tw_dissolve", mpi::context().address()).into());
        let arrays = declare(Type::named("tw_array").pointer(), "tw_arrays");
        let parameters = vec![longs_parameter("tw_size"), arrays];
        let serve = Function::new(FunctionKind::Static, self.own("serve"), parameters, body);

        let mut fields = vec![
            field("serve", &self.own("serve")),
            field("line", self.line),
            field("sizes", self.scop.parameters.len()),
            field("arrays", described(self.scop).count()),
        ];
        if distributed.residence() == Residence::Resident {
            fields.push(field("resident", 1));
            if described(self.scop).any(|array| has_open_rows(self.scop, array)) {
                fields.push(field("has_open_rows", 1));
            }
        }
        let record = declare(Type::named("tw_region"), self.own("region"));
        let record = record
            .stored(c::Storage::Static)
            .with_value(c::record(fields));

        let enter = vec![call!("tw_register", name(self.own("region")).address()).into()];
        let register = Function::new(
            FunctionKind::Constructor,
            self.own("register"),
            vec![],
            enter,
        );
        [
            serve.described("What every rank does when rank 0 reaches the region."),
            Item::Variable(record),
            register.described("Makes the region known to the ranks that wait for one."),
        ]
    }
}

/// Nobody has said that a region which a search found is long, and it may be called very often.
fn leave_if_short(scop: &Scop, is_resident: bool) -> Result<[Stmt; 2]> {
    let instances = cpu::instances(scop.statements.iter(), 0)?;
    let is_long = instances.binary(BinaryOp::GreaterOrEqual, FEWEST_INSTANCES);
    let mut pays = call!("TW_PAYS", is_long, c::text("generated loops"));
    if is_resident {
        pays = call!("tw_is_worth_launching", pays);
    }
    Ok([
        c::comment("At small sizes the original loops are faster than the tests below."),
        c::if_then(!pays, vec![Stmt::Return(Some(0.into()))]),
    ])
}

/// Whether the code computes values that the original would have skipped.
fn speculates(items: &[Item]) -> bool {
    items.iter().flat_map(Item::names).any(is_of_lanes)
}

fn if_all_is_well(action: Expr) -> Stmt {
    c::if_then(name("tw_done"), vec![action.into()])
}

fn unknown_overlap(array: &str, subscript: Span) -> Error {
    Error::unsupported(
        subscript,
        format!(
            "this subscript depends on what the region computes, so {array} may overlap another array"
        ),
        "declare its size, as in `double x[n]`, or make the pointers `restrict`",
    )
}
