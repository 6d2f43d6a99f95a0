//! A kernel as a program of its own: it takes sizes, fills its arrays, runs and reports.

use tilewright_c::lower::{Instance, Place, Subscript};
use tilewright_c::passes::use_suggested_names;
use tilewright_c::{
    self as c, Expr, For, Function, FunctionKind, Item, Stmt, Type, call, declare, field, name,
};
use tilewright_comm::Distributed;
use tilewright_isl::ast::Expr as Index;
use tilewright_isl::{Dim, Set};
use tilewright_model::{ArrayId, BinaryOp, Result, Scop, Source, WholeProgram};

use crate::descriptors::{self, Widenings};
use crate::file::{SourceFile, made_from};
use crate::layout::{
    Layouts, arrays_parameter, described, descriptor, longs_parameter, slot, with_sizes,
};
use crate::loops::Scan;
use crate::mpi;
use crate::mpi::whole::{self, Visit};
use crate::runtime::{Part, Runtime};
use crate::work::Work;

pub fn whole_program(source: &Source, program: &WholeProgram, work: &Work) -> Result<SourceFile> {
    let scop = work.scop();
    scop.require_bodies()?;
    let mut computation = work.items("")?;
    use_suggested_names(&mut computation);

    let mut layouts = Layouts::new(scop);
    layouts.is_exclusive = false;
    let mut builder = Builder {
        scop,
        program,
        distributed: work.distributed(),
        layouts,
        items: Vec::new(),
    };
    builder.main()?;

    let mut runtime = Runtime::for_items(&computation);
    runtime.parts.extend([Part::Program, Part::Files]);
    if let Some(distributed) = work.distributed() {
        runtime.parts.extend(mpi::runtime_parts(distributed));
        runtime.parts.insert(Part::Whole);
    }
    let usage = "It takes sizes such as N=37, and prints a checksum or, with --print, every array \
                 that it writes. --read A=a.npy fills an array from a NumPy file, and \
                 --write A=a.npy saves one.";
    Ok(SourceFile {
        introduction: vec![made_from(source), Item::Comment(usage.to_owned())],
        includes: &["math.h"],
        runtime,
        computations: vec![computation],
        support: builder.items,
        interface: Vec::new(),
        header: None,
    })
}

/// Tests the sizes, and declares the table of descriptors with each array's subscripts. Those are
/// its extent, or for a temporary of the plan the subscripts in use.
pub(crate) fn describe_arrays(
    scop: &Scop,
    program: &WholeProgram,
    refuse: impl Fn(&str) -> Stmt,
) -> Result<Vec<Stmt>> {
    let mut body =
        descriptors::test_assumptions(scop, |reason| refuse(&format!("at these sizes {reason}")))?;
    body.extend(descriptors::declare(scop, |_| Vec::new()));
    let mut widenings = Widenings::default();
    for array in described(scop) {
        let rank = scop[array].rank();
        for dimension in 0..rank {
            let subscripts = match program.contents.get(array.0) {
                Some(contents) => contents
                    .elements
                    .project_out(Dim::Set, dimension + 1, rank - dimension - 1)?
                    .project_out(Dim::Set, 0, dimension)?,
                None => scop.used_subscripts(array, dimension)?,
            };
            let range = descriptor(scop, array).member("used").at(dimension);
            widenings.add(range, &subscripts)?;
        }
    }
    body.extend(widenings.into_statements());
    Ok(body)
}

struct Builder<'a> {
    scop: &'a Scop,
    program: &'a WholeProgram,
    distributed: Option<&'a Distributed>,
    layouts: Layouts<'a>,
    items: Vec<Item>,
}

/// What the program does for each element of an array, beside the kernel.
#[derive(Clone, Copy)]
enum Chore {
    Initialise,
    Print,
    Checksum,
}

impl Builder<'_> {
    /// The chore for the element with these subscripts.
    fn for_element(&self, chore: Chore, array: ArrayId, subscripts: &[Index]) -> Result<Expr> {
        let element = self
            .layouts
            .element(array, &Subscript::all_affine(subscripts));
        Ok(match chore {
            Chore::Initialise => {
                let contents = &self.program.contents[array.0];
                let instance = Instance {
                    domain: &contents.elements,
                    accesses: &[],
                    coordinates: subscripts,
                    locate: &|place: &Place| self.layouts.element(place.array, &place.subscripts),
                };
                element.assign(instance.expression(&contents.initial)?)
            }
            Chore::Print => match descriptors::number_kind(self.scop[array].element) {
                'f' => call!("tw_print_real", element),
                'i' => call!("tw_print_integer", element),
                _ => call!("tw_print_unsigned", element),
            },
            Chore::Checksum => {
                let slot = slot(self.scop, array);
                let hash = call!("tw_hash", "tw_arrays", slot, c::longs(subscripts));
                name("tw_sum").update(BinaryOp::Add, hash)
            }
        })
    }

    /// Defines a function that does the chore for an array, and returns the call of it.
    fn define(&mut self, chore: Chore, array: ArrayId) -> Result<Stmt> {
        let array_name = &self.scop[array].name;
        let (verb, visit, purpose) = match chore {
            Chore::Initialise => ("initialise", Visit::Held, format!("Fills {array_name}.")),
            Chore::Print => ("print", Visit::All, format!("Prints {array_name}.")),
            Chore::Checksum => {
                let purpose = format!("Adds {array_name} to the checksum.");
                ("checksum", Visit::Owned, purpose)
            }
        };
        let function_name = format!("tw_{verb}{}", array.0);
        let loops = |elements: &Set| {
            Scan::default().points(elements, &Set::always()?, |subscripts| {
                Ok(vec![self.for_element(chore, array, subscripts)?.into()])
            })
        };
        let elements = &self.program.contents[array.0].elements;
        let (function, call) = match self.distributed {
            Some(distributed) => {
                let part = whole::Part {
                    distributed,
                    array,
                    visit,
                };
                let body = loops(&part.of(elements)?)?;
                let function = part.function(&self.layouts, &function_name, body)?;
                (function, part.call(&function_name))
            }
            None => {
                let parameters = vec![longs_parameter("tw_size"), arrays_parameter()];
                let body = self.layouts.around(&[], loops(elements)?);
                let function = Function::new(FunctionKind::Loops, &function_name, parameters, body);
                (function, call!(function_name, "tw_size", "tw_arrays"))
            }
        };
        self.items.push(function.described(purpose));
        Ok(call.into())
    }

    /// Prints the written arrays, or adds them to the checksum.
    fn report(&mut self) -> Result<Stmt> {
        let sum = declare(Type::UNSIGNED_LONG, "tw_sum").stored(c::Storage::Static);
        self.items.push(Item::Variable(sum));
        let scop = self.scop;
        let mut printing = Vec::new();
        let mut summing = Vec::new();
        let of_the_file = scop.array_ids().take(self.program.contents.len());
        for array in of_the_file.filter(|array| scop.is_written(*array)) {
            printing.push(self.define(Chore::Print, array)?);
            summing.push(self.define(Chore::Checksum, array)?);
        }
        Ok(c::if_else(name("tw_printing"), printing, summing))
    }

    /// Describes the arrays at the given sizes, and gives them storage.
    fn allocate(&self) -> Result<Vec<Stmt>> {
        let refuse = |reason: &str| Stmt::from(call!("tw_refuse", c::text(reason), c::text("")));
        let mut body = describe_arrays(self.scop, self.program, refuse)?;
        if let Some(distributed) = self.distributed {
            body.extend(mpi::start(distributed, ""));
            return Ok(body);
        }
        let is_allocated = call!("tw_allocate", name("tw_arrays").at("tw_next").address());
        let one = c::if_then(
            !is_allocated,
            vec![refuse("there is no memory for the arrays")],
        );
        let count = described(self.scop).count();
        body.push(
            For::below("tw_next", count, vec![one])
                .counted_in_int()
                .into(),
        );
        Ok(body)
    }

    /// Reads the command line: the sizes, and the files to read and to write.
    fn read_arguments(&self) -> Vec<Stmt> {
        let mut names = Vec::new();
        let mut sizes = Vec::new();
        for parameter in &self.scop.parameters {
            names.push(c::text(parameter));
            let default = self
                .program
                .sizes
                .iter()
                .find(|(size, _)| size == parameter);
            sizes.push(default.map_or(name("TW_UNSET"), |(_, value)| Expr::from(*value)));
        }
        let mut files = Vec::new();
        for array in &self.scop.arrays[..self.program.contents.len()] {
            let kind = Expr::Character(descriptors::number_kind(array.element));
            files.push(c::record([
                field("name", c::text(&array.name)),
                field("number", kind),
            ]));
        }
        // Each list ends in a zero.
        names.push(Expr::from(0));
        sizes.push(Expr::from(0));
        files.push(c::list([0]));
        let strings = Type::CHAR.constant().pointer().constant().array();
        let begin = call!(
            "tw_begin",
            "tw_count",
            "tw_arguments",
            "tw_names",
            "tw_size",
            "tw_files"
        );
        vec![
            c::variable(strings, "tw_names", c::list(names)),
            c::variable(Type::LONG.array(), "tw_size", c::list(sizes)),
            c::variable(Type::named("tw_file").array(), "tw_files", c::list(files)),
            c::variable(Type::INT.constant(), "tw_printing", begin),
        ]
    }

    fn main(&mut self) -> Result<()> {
        let mut body = self.allocate()?;
        for array in self.scop.array_ids().take(self.program.contents.len()) {
            body.push(self.define(Chore::Initialise, array)?);
        }
        let (context, compute) = match self.distributed {
            Some(_) => {
                let context = mpi::context().address();
                (context.clone(), call!("tw_compute", context))
            }
            None => (Expr::from(0), call!("tw_compute", "tw_size", "tw_arrays")),
        };
        let use_files = |is_writing: bool| {
            Stmt::from(call!(
                "tw_use_files",
                &context,
                "tw_arrays",
                "tw_files",
                is_writing
            ))
        };
        body.extend([
            use_files(false),
            compute.into(),
            use_files(true),
            self.report()?,
        ]);
        if self.distributed.is_some() {
            body.push(call!("tw_dissolve", &context).into());
        }
        body.extend([
            call!("tw_end", "tw_printing", "tw_sum").into(),
            call!("tw_release", "tw_arrays", described(self.scop).count()).into(),
            Stmt::Return(Some(Expr::from(0))),
        ]);

        let mut whole = self.read_arguments();
        whole.extend(with_sizes(self.scop, &[], body));
        let parameters = vec![
            declare(Type::INT, "tw_count"),
            declare(Type::CHAR.pointer().pointer(), "tw_arguments"),
        ];
        let main = Function::new(FunctionKind::Public, "main", parameters, whole);
        let purpose = "Reads the sizes, fills the arrays, runs the kernel and reports.";
        self.items
            .push(main.returning(Type::INT).described(purpose));
        Ok(())
    }
}
