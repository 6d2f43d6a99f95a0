//! A region as a function over a communicator and blocks that are distributed already.
//!
//! For a kernel named `matmul` the header declares:
//!
//! ```c
//! struct matmul_sizes { long N; };
//! long matmul_subscripts(MPI_Comm, struct matmul_sizes, int array, int dimension, long *subscripts);
//! int matmul(MPI_Comm, struct matmul_sizes, const double *A, const double *B, double *C);
//! ```
//!
//! `matmul_strided` also takes a `struct matmul_layout` after each array, for blocks with leading
//! dimensions and ghost cells. If the file has several regions, their names end in `_1`, `_2`, ..

use itertools::Itertools;
use tilewright_c::passes::use_suggested_names;
use tilewright_c::{
    self as c, Expr, Function, FunctionKind, Item, Stmt, Type, call, declare, field, name, print,
};
use tilewright_comm::{Distributed, is_broadcast};
use tilewright_isl::ast::Expr as Index;
use tilewright_isl::{PwAff, Space};
use tilewright_model::{
    ArrayId, Error, ExprKind, Names, Range, Result, Scop, Source, Storage, is_mathematical,
};
use tilewright_partition::Cut;

use crate::descriptors::{self, Widenings};
use crate::file::{SourceFile, made_from};
use crate::layout::{Layouts, described, descriptor, longs_parameter, slot, with_sizes};
use crate::runtime::{Part, Runtime};
use crate::{mpi, sketch};

const QUERY_PURPOSE: &str = "Returns how many subscripts this rank holds along a dimension of an \
    array, or -1 for a wrong call. Unless `subscripts` is null it lists them there, in increasing \
    order. It sends nothing.";

const CALL_PURPOSE: &str = "All ranks call this, each with its own elements of every array in dense \
    row-major order. A written scalar ends with its final value on all of them. No two arrays may \
    overlap. Returns 0; or, with nothing changed, 1 for sizes that the kernel does not take, 2 for a \
    wrong number of ranks, 3 if a rank has no memory and 4 if MPI refuses the communicator. If MPI \
    fails later on, the job is aborted with a message, since the other ranks would wait for ever. \
    Threads may call it at the same time, each with a communicator of its own.";

const STRIDED_PURPOSE: &str = "The same for blocks that lie in larger arrays. Each pointer is to \
    the rank's first own element, and a null layout means dense rows. `stride` has the elements from \
    one subscript to the next. `ghosts` has the layers before and after the own elements, which the \
    call may overwrite, in an input too. If they hold the halo, and the last stride is 1, it works \
    on the block itself and not on a copy.";

/// What an entry point returns for each way in which a call can be wrong.
struct Statuses {
    wrong_sizes: i32,
    wrong_ranks: i32,
    wrong_communicator: i32,
}

/// How an entry point learns where the elements of a block are.
#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Dense,
    Given,
}

struct Library<'a> {
    scop: &'a Scop,
    distributed: &'a Distributed,
    /// The start of all public names.
    name: String,
    /// The end of the region's own names.
    tag: String,
    /// The arrays that the caller passes.
    given: Vec<ArrayId>,
}

/// The code for one region of a library.
#[derive(Debug, Clone)]
pub struct LibraryRegion {
    computation: Vec<Item>,
    support: Item,
    types: Vec<Item>,
    entries: Vec<Function>,
    parts: Vec<Part>,
}

/// All its public names start with `name`. A `number` tells the regions of one file apart.
pub fn library_region(
    distributed: &Distributed,
    name: &str,
    number: Option<usize>,
) -> Result<LibraryRegion> {
    let scop = distributed.plan().scop();
    refuse_foreign_calls(scop)?;
    scop.require_bodies()?;
    let given = described(scop).filter(|array| scop[*array].storage == Storage::External);
    let tag = number.map_or(String::new(), |number| format!("_{number}"));
    let library = Library {
        scop,
        distributed,
        name: Names::default().fresh(name) + &tag,
        tag: tag.clone(),
        given: given.collect(),
    };
    let mut computation = mpi::items(distributed, &[], &tag)?;
    use_suggested_names(&mut computation);
    Ok(LibraryRegion {
        computation,
        support: describe_arrays(scop, &tag)?,
        types: library.types()?,
        entries: vec![
            library.query(),
            library.call(Layout::Dense),
            library.call(Layout::Given),
        ],
        parts: mpi::runtime_parts(distributed),
    })
}

/// The C file, with its header.
pub fn library(source: &Source, regions: Vec<LibraryRegion>, name: &str) -> SourceFile {
    let mut runtime = Runtime::for_items(regions.iter().flat_map(|region| &region.computation));
    runtime.parts.insert(Part::Library);
    let mut header = Vec::new();
    let mut interface = Vec::new();
    let mut support = Vec::new();
    let mut computations = Vec::new();
    for region in regions {
        runtime.parts.extend(region.parts);
        header.extend(region.types.iter().cloned());
        header.extend(region.entries.iter().cloned().map(Item::Prototype));
        interface.extend(region.types);
        interface.extend(region.entries.into_iter().map(Item::Function));
        support.push(region.support);
        computations.push(region.computation);
    }
    SourceFile {
        introduction: vec![made_from(source)],
        includes: &["math.h", "stdlib.h"],
        runtime,
        computations,
        support,
        interface,
        header: Some(header_text(source, &Names::default().fresh(name), &header)),
    }
}

fn header_text(source: &Source, name: &str, declarations: &[Item]) -> String {
    let guard = format!("{}_H", name.to_ascii_uppercase());
    [
        &print::items(&[made_from(source)]),
        &format!("#ifndef {guard}\n#define {guard}\n\n"),
        "#include <mpi.h>\n\n",
        "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n",
        &print::items(declarations),
        "#ifdef __cplusplus\n}\n#endif\n\n#endif\n",
    ]
    .concat()
}

fn refuse_foreign_calls(scop: &Scop) -> Result<()> {
    let bodies = scop.statements.iter().flat_map(|statement| &statement.body);
    let terms = bodies.flat_map(|part| part.expressions());
    for term in terms.flat_map(|term| term.walk()) {
        if let ExprKind::Call(function, _) = &term.kind
            && !is_mathematical(function)
        {
            let message = format!("a library cannot call `{function}`, which could not be inlined");
            return Err(Error::unsupported(
                term.span,
                message,
                "give the call a statement of its own",
            ));
        }
    }
    Ok(())
}

impl Library<'_> {
    /// The struct of sizes, and a constant for each array that has dimensions.
    fn types(&self) -> Result<Vec<Item>> {
        let scop = self.scop;
        let sizes = scop.parameters.iter().map(|size| declare(Type::LONG, size));
        let mut sizes = sizes.collect_vec();
        if sizes.is_empty() {
            sizes.push(declare(Type::LONG, "unused"));
        }
        let mut types = vec![Item::Struct(format!("{}_sizes", self.name), sizes)];
        let dimensions = self.given.iter().map(|array| scop[*array].rank());
        let numbers = Type::LONG.array_of(dimensions.fold(1, usize::max));
        let layout = vec![
            declare(numbers.clone(), "stride"),
            declare(numbers, "ghosts"),
        ];
        types.push(Item::Struct(format!("{}_layout", self.name), layout));
        let mut constants = Vec::new();
        for &array in self.given.iter().filter(|array| scop[**array].rank() > 0) {
            let mut layout = self.distributed.partition().describe(array, &scop[array]);
            for remark in self.describe_blocks(array)? {
                layout += &format!(". {remark}");
            }
            let constant = format!("{}_array_{}", self.name, scop[array].name);
            constants.push(field(&constant, slot(scop, array)).with_comment(layout));
        }
        if !constants.is_empty() {
            types.push(Item::Enum(constants));
        }
        Ok(types)
    }

    /// What `block` means along each dimension where it is not what `MPI_Type_create_darray` gives.
    fn describe_blocks(&self, array: ArrayId) -> Result<Vec<String>> {
        let partition = self.distributed.partition();
        let home = partition.home(array);
        let axes = &partition.template(home.template).axes;
        let mut remarks = Vec::new();
        for (axis, dimension) in axes.iter().zip(&home.dimensions) {
            if axis.cut != Cut::Block || axis.span.is_empty()? {
                continue;
            }
            if let Some(extent) = &self.scop[array].extents[*dimension]
                && extent
                    .constrain(&Space::anonymous(1)?, 0)?
                    .is_equal(&axis.span)?
            {
                continue;
            }
            let Range { first, last } = Range::of_coordinate(&axis.span, 0)?;
            let in_use = axis.span.params()?.compute_divs()?.coalesce()?;
            let context = in_use.remove_divs()?.hull()?;
            let formula = |end: &PwAff| -> Result<String> {
                Ok(sketch::formula(&Index::of_function_on(
                    end, &in_use, &context,
                )?))
            };
            remarks.push(format!(
                "Along dimension {dimension}, `block` cuts the subscripts in use, {} to {}, and not \
                 the whole array as MPI_Type_create_darray does. Of these N each of P ranks gets \
                 ceil(N / P) in turn, and the first and last rank also hold all that lie before \
                 and after them",
                formula(&first)?,
                formula(&last)?
            ));
        }
        Ok(remarks)
    }

    /// An entry point, up to where it has tested its communicator and its sizes.
    fn entry(&self, function: &str, [comm, sizes]: [&str; 2], statuses: Statuses) -> Function {
        let refuse = |is_wrong: Expr, status: i32| {
            c::if_then(is_wrong, vec![Stmt::Return(Some(status.into()))])
        };
        let values = self
            .scop
            .parameters
            .iter()
            .map(|size| name(sizes).member(size));
        let values = c::list(values.chain([Expr::from(0)]));
        let arrays = Type::named("tw_array").array_of(described(self.scop).count());
        let count = call!("tw_count_ranks", name(comm).address());
        let mut body = vec![
            c::variable(Type::LONG.constant().array(), "tw_size", values),
            declare(arrays, "tw_arrays").into(),
            refuse(
                !call!(
                    format!("tw_describe_arrays{}", self.tag),
                    "tw_size",
                    "tw_arrays"
                ),
                statuses.wrong_sizes,
            ),
            c::variable(Type::INT.constant(), "tw_count", count),
            refuse(!name("tw_count"), statuses.wrong_communicator),
        ];
        if let Some(ranks) = self.distributed.partition().ranks {
            body.push(refuse(
                name("tw_count").differs(ranks),
                statuses.wrong_ranks,
            ));
        }
        let parameters = vec![
            declare(Type::named("MPI_Comm"), comm),
            declare(Type::named(format!("struct {}_sizes", self.name)), sizes),
        ];
        Function::new(FunctionKind::Public, function, parameters, body)
    }

    /// `<name>_subscripts`, which tells a rank what it holds.
    fn query(&self) -> Function {
        let statuses = Statuses {
            wrong_sizes: -1,
            wrong_ranks: -1,
            wrong_communicator: -1,
        };
        let function = format!("{}_subscripts", self.name);
        let mut query = self.entry(&function, ["comm", "sizes"], statuses);
        query.purpose = QUERY_PURPOSE.to_owned();
        query.parameters.extend([
            declare(Type::INT, "array"),
            declare(Type::INT, "dimension"),
            declare(Type::LONG.pointer(), "subscripts"),
        ]);
        let count = call!(
            "tw_list_owned",
            self.divide("comm"),
            "array",
            "dimension",
            "subscripts"
        );
        query.body.push(Stmt::Return(Some(count)));
        query.returning(Type::LONG)
    }

    /// `<name>` or `<name>_strided`, which computes.
    fn call(&self, layout: Layout) -> Function {
        let scop = self.scop;
        let layouts = Layouts::new(scop);
        let mut names = scop.names.clone();
        let comm = names.fresh("comm");
        let sizes = names.fresh("sizes");
        let statuses = Statuses {
            wrong_sizes: 1,
            wrong_ranks: 2,
            wrong_communicator: 4,
        };
        let (function, purpose) = match layout {
            Layout::Dense => (self.name.clone(), CALL_PURPOSE),
            Layout::Given => (format!("{}_strided", self.name), STRIDED_PURPOSE),
        };
        let mut entry = self.entry(&function, [&comm, &sizes], statuses);
        entry.purpose = purpose.to_owned();

        let mut blocks = Vec::new();
        for array in described(scop) {
            if !self.given.contains(&array) {
                blocks.push(c::list([0]));
                continue;
            }
            let variable = layouts.variable(array);
            let element = Type::Data(scop[array].element);
            let mut first = name(variable);
            if is_broadcast(scop, array) {
                entry.parameters.push(declare(element, variable));
                first = first.address();
            } else {
                let pointer = element.constant_if(!scop.is_written(array)).pointer();
                entry.parameters.push(declare(pointer, variable));
            }
            let mut fields = vec![
                field("is_given", 1),
                field("first", first.cast(Type::Void.pointer())),
            ];
            if layout == Layout::Given && scop[array].rank() > 0 {
                let given = names.fresh(&format!("{variable}_layout"));
                let ty = Type::named(format!("struct {}_layout", self.name));
                entry
                    .parameters
                    .push(declare(ty.constant().pointer(), &given));
                for member in ["stride", "ghosts"] {
                    fields.push(field(
                        member,
                        name(&given).select(name(&given).arrow(member), 0),
                    ));
                }
            }
            blocks.push(c::record(fields));
        }
        let compute = format!("tw_compute{}", self.tag);
        let status = call!("tw_call", self.divide(&comm), "tw_blocks", &compute);
        let table = Type::named("tw_callers_block").constant().array();
        entry.body.extend([
            c::variable(table, "tw_blocks", c::list(blocks)),
            Stmt::Return(Some(status)),
        ]);
        entry.returning(Type::INT)
    }

    fn divide(&self, comm: &str) -> Expr {
        call!(
            format!("tw_divide{}", self.tag),
            name(comm).address(),
            "tw_size",
            "tw_arrays"
        )
    }
}

/// An array has its declared subscripts, or else those that the region uses.
fn describe_arrays(scop: &Scop, tag: &str) -> Result<Item> {
    let mut body = descriptors::test_assumptions(scop, |_| Stmt::Return(Some(0.into())))?;
    body.extend(descriptors::declare(scop, |_| Vec::new()));
    let mut widenings = Widenings::default();
    for array in described(scop) {
        for (dimension, extent) in scop[array].extents.iter().enumerate() {
            let subscripts = match extent {
                Some(extent) => extent.constrain(&Space::anonymous(1)?, 0)?,
                None => scop.used_subscripts(array, dimension)?,
            };
            widenings.add(
                descriptor(scop, array).member("used").at(dimension),
                &subscripts,
            )?;
        }
    }
    body.extend(widenings.into_statements());
    let bytes = call!("sizeof", "tw_arrays");
    body.push(call!("__builtin_memcpy", "tw_out", "tw_arrays", bytes).into());
    body.push(Stmt::Return(Some(1.into())));
    let parameters = vec![
        longs_parameter("tw_size"),
        declare(Type::named("tw_array").pointer(), "tw_out"),
    ];
    let body = with_sizes(scop, &[], body);
    let function = Function::new(
        FunctionKind::Static,
        format!("tw_describe_arrays{tag}"),
        parameters,
        body,
    );
    let purpose = "Describes the arrays. Returns 0 for sizes that the kernel does not take.";
    Ok(function.returning(Type::INT).described(purpose))
}
