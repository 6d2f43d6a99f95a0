//! The pipeline stage by stage: a [`Program`] is read, its [`Region`]s are looked at or reordered,
//! and a [`Plan`] gives their verified schedules and the C.
//!
//! ```
//! use tilewright::stages::Program;
//! use tilewright::{Options, Tiling};
//!
//! let mut options = Options::default();
//! let program = Program::read("../../data/datasets/matmul.toml", &options)?;
//! assert!(!program.regions()[0].dependences()?.is_empty()?);
//!
//! options.tiling = Tiling::Affine;
//! options.tile_sizes = vec![4];
//! let plan = program.plan(&options)?;
//! assert!(plan.loops()?[0].contains("4 * c0"));
//! assert!(String::from_utf8_lossy(&plan.emit()?.code).contains("int main("));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! These values hold isl objects, so they stay on the thread that made them. Serialise a program to
//! hand it to another. The stages recurse over expressions on the caller's stack. A panic in one of
//! them comes back as an error of the kind [`Internal`](crate::ErrorKind::Internal).

use std::path::Path;

use serde::{Deserialize, Serialize};
use tilewright_c::{Host, Site};
use tilewright_codegen::plan_loops;
use tilewright_driver::{
    Compilation, Compiled, Contents, Decision, Error, Input, Options, located_error, pipeline,
    reorder, source,
};
use tilewright_formats::KernelFile;
use tilewright_frontend as frontend;
use tilewright_isl::{UnionMap, UnionSet};
use tilewright_model::{self as model, Access, Reordering, Scop, Source, Span, Tree};

use crate::embedding::{accesses, instances, schedule};

/// The model of a C file, a kernel file or a JSCoP file.
///
/// It round-trips through `serde`, after which it needs neither the file nor libclang. The
/// serialised form is only for the version of Tilewright that wrote it.
///
/// ```
/// use tilewright::stages::Program;
///
/// let options = Default::default();
/// let program = Program::read("../../data/kernels/vecadd.c", &options)?;
/// let copy: Program = serde_json::from_str(&serde_json::to_string(&program)?)?;
/// assert_eq!(copy.plan(&options)?.emit()?.code, program.plan(&options)?.emit()?.code);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
pub struct Program {
    name: String,
    bytes: Vec<u8>,
    models: Models,
}

/// The driver's [`Contents`] without the regions that have no model, so that it can be serialised.
#[derive(Clone, Serialize, Deserialize)]
enum Models {
    C(Box<Host>, Vec<ModelledRegion>),
    Kernel(Box<KernelFile>),
}

#[derive(Clone, Serialize, Deserialize)]
struct ModelledRegion {
    span: Span,
    scop: Scop,
    site: Site,
}

impl Models {
    fn from_contents(contents: Contents) -> Models {
        let file = match contents {
            Contents::Kernel(kernel) => return Models::Kernel(kernel),
            Contents::C(file) => *file,
        };
        let host = file.host;
        let mut regions = Vec::new();
        for region in file.regions {
            let span = region.span;
            if let Ok((scop, site)) = region.model {
                regions.push(ModelledRegion { span, scop, site });
            }
        }
        Models::C(Box::new(host), regions)
    }

    fn into_contents(self) -> Contents {
        let (host, modelled) = match self {
            Models::Kernel(kernel) => return Contents::Kernel(kernel),
            Models::C(host, modelled) => (*host, modelled),
        };
        let mut regions = Vec::new();
        for region in modelled {
            regions.push(frontend::MarkedRegion {
                span: region.span,
                model: Ok((region.scop, region.site)),
            });
        }
        Contents::C(Box::new(frontend::File {
            inferred: None,
            host,
            regions,
        }))
    }

    fn scops(&self) -> Vec<&Scop> {
        match self {
            Models::C(_, regions) => regions.iter().map(|region| &region.scop).collect(),
            Models::Kernel(kernel) => vec![&kernel.scop],
        }
    }

    fn scop_mut(&mut self, position: usize) -> Option<&mut Scop> {
        match self {
            Models::C(_, regions) => Some(&mut regions.get_mut(position)?.scop),
            Models::Kernel(kernel) if position == 0 => Some(&mut kernel.scop),
            Models::Kernel(_) => None,
        }
    }
}

/// Runs a call that takes no options, under the default budget and behind the panic barrier. An
/// error without a place of its own is placed at `region`.
fn query<T>(
    source: impl FnOnce() -> Source,
    region: Option<Span>,
    work: impl FnOnce() -> model::Result<T>,
) -> Result<T, Error> {
    Compilation::new(Options::default())
        .run(|_| work().map_err(|error| located_error(error, &source(), region)))
}

impl Program {
    /// Reads a file. Of the options, those for the preprocessor, the sizes, `schedule` and
    /// `keep_going` apply here. The last leaves out the regions that have no model.
    ///
    /// ```
    /// let file = "../../data/guard/call_side_effect.c";
    /// let error = tilewright::stages::Program::read(file, &Default::default());
    /// assert_eq!(error.unwrap_err().kind(), tilewright::ErrorKind::Unsupported);
    /// ```
    pub fn read(file: impl AsRef<Path>, options: &Options) -> Result<Program, Error> {
        Program::from_source(source::read(file.as_ref())?, options)
    }

    /// Like [`Program::read`], for text in memory. `name` stands in messages.
    ///
    /// ```
    /// let text = "[[statements]]\ndomain = '{ S[i] : 0 <= i < }'";
    /// let error = tilewright::stages::Program::parse("mine", text, &Default::default()).unwrap_err();
    /// assert!(error.to_string().starts_with("mine:2:"));
    /// ```
    pub fn parse(name: &str, text: &str, options: &Options) -> Result<Program, Error> {
        let source = Source::new(name.to_owned(), text.into());
        Program::from_source(source, options)
    }

    fn from_source(source: Source, options: &Options) -> Result<Program, Error> {
        Compilation::new(options.clone()).run(|compilation| {
            let input = Input::parse(source, &compilation.about_nests())?;
            input.require_models(options)?;
            Ok(Program {
                name: input.source.name,
                bytes: input.source.bytes,
                models: Models::from_contents(input.contents),
            })
        })
    }

    fn source(&self) -> Source {
        Source::new(self.name.clone(), self.bytes.clone())
    }

    /// The regions in the file's order. Only a C file can have more than one.
    ///
    /// ```
    /// let file = "../../data/accept/two_regions.c";
    /// let program = tilewright::stages::Program::read(file, &Default::default())?;
    /// assert!(program.regions().len() >= 2);
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    pub fn regions(&self) -> Vec<Region<'_>> {
        let region = |scop| Region {
            program: self,
            scop,
        };
        self.models.scops().into_iter().map(region).collect()
    }

    /// The program with one region in the order of `{ instance -> time }`, if that gives the same
    /// bits. Plan it with [`Tiling::None`](crate::Tiling::None) to keep that order.
    ///
    /// ```
    /// let text = r#"
    ///     [[statements]]
    ///     domain = "{ S[i, j] : 0 <= i, j < 8 }"
    ///     writes = "{ S[i, j] -> A[i] }"
    /// "#;
    /// let program = tilewright::stages::Program::parse("rows", text, &Default::default())?;
    /// assert!(program.reorder(0, &"{ S[i, j] -> [j, -i] }".parse()?).is_ok());
    /// let refusal = program.reorder(0, &"{ S[i, j] -> [i, -j] }".parse()?).unwrap_err();
    /// assert!(refusal.to_string().contains("no longer runs after"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn reorder(&self, region: usize, schedule: &UnionMap) -> Result<Program, Error> {
        let reordered = || {
            let mut program = self.clone();
            let Some(scop) = program.models.scop_mut(region) else {
                let message = format!("there is no region {region}");
                return Err(model::Error::invalid(None, message, "regions count from 0"));
            };
            let span = scop.span;
            reorder::apply(vec![scop], schedule, span, Reordering::Exact)?;
            Ok(program)
        };
        query(|| self.source(), None, reordered)
    }

    /// Distributes and tiles each region as the options ask, and verifies the result.
    ///
    /// ```
    /// let mut options = tilewright::Options::default();
    /// let program = tilewright::stages::Program::read("../../data/datasets/matmul.toml", &options)?;
    /// options.target = tilewright::Target::Mpi;
    /// assert!(String::from_utf8_lossy(&program.plan(&options)?.emit()?.code).contains("MPI_Init"));
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    pub fn plan(&self, options: &Options) -> Result<Plan, Error> {
        Compilation::new(options.clone()).run(|compilation| {
            let contents = self.models.clone().into_contents();
            let input = Input::from_contents(self.source(), contents, compilation)?;
            let analysed = pipeline::analyse(&input, compilation)?;
            Ok(Plan {
                source: input.source,
                decisions: analysed.decisions,
                compiled: analysed.compiled,
            })
        })
    }
}

/// A loop nest's model, as isl objects.
///
/// ```
/// let text = r#"
///     [[statements]]
///     domain = "[N] -> { S[i] : 0 < i < N }"
///     reads = "{ S[i] -> A[i - 1] }"
///     writes = "{ S[i] -> A[i] }"
/// "#;
/// let program = tilewright::stages::Program::parse("prefix", text, &Default::default())?;
/// let region = program.regions()[0];
/// assert!(region.writes()?.domain()?.is_equal(&region.instances()?)?);
/// assert!(region.reads()?.range()?.is_equal(&"[N] -> { A[i] : 0 <= i < N - 1 }".parse()?)?);
/// assert!(region.order()?.is_equal(&"[N] -> { S[i] -> [i] : 0 < i < N }".parse()?)?);
/// let chain = "[N] -> { S[i] -> S[i + 1] : 0 < i < N - 1 }".parse()?;
/// assert!(region.dependences()?.is_equal(&chain)?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Region<'a> {
    program: &'a Program,
    scop: &'a Scop,
}

impl Region<'_> {
    /// The union of the statements' domains.
    pub fn instances(&self) -> Result<UnionSet, Error> {
        self.query(instances)
    }

    /// `{ instance -> element that it may read }`.
    pub fn reads(&self) -> Result<UnionMap, Error> {
        self.query(|scop| accesses(scop, |access| access.exposed))
    }

    /// `{ instance -> element that it may write }`.
    pub fn writes(&self) -> Result<UnionMap, Error> {
        self.query(|scop| accesses(scop, Access::writes))
    }

    /// `{ instance -> time }` before any tiling.
    pub fn order(&self) -> Result<UnionMap, Error> {
        self.query(|scop| schedule(scop, &scop.order))
    }

    /// `{ source -> sink }`: the direct flow, anti and output dependences, or those that the file
    /// gives.
    pub fn dependences(&self) -> Result<UnionMap, Error> {
        self.query(|scop| {
            let dependences = model::dependences(scop, &scop.order)?;
            let relations = dependences.iter().map(|dependence| &dependence.relation);
            Ok(UnionMap::from_maps(relations)?)
        })
    }

    fn query<T>(&self, find: impl FnOnce(&Scop) -> model::Result<T>) -> Result<T, Error> {
        query(
            || self.program.source(),
            Some(self.scop.span),
            || find(self.scop),
        )
    }
}

/// A verified schedule for each region of a [`Program`].
///
/// ```
/// let mut options = tilewright::Options::default();
/// options.tiling = tilewright::Tiling::Affine;
/// options.tile_sizes = vec![4];
/// let text = r#"
///     [[statements]]
///     domain = "{ S[i, j] : 0 <= i, j < 8 }"
///     writes = "{ S[i, j] -> A[i, j] }"
/// "#;
/// let plan = tilewright::stages::Program::parse("fill", text, &options)?.plan(&options)?;
/// assert_eq!(plan.schedules()?[0].range()?.sets()?[0].rank()?, 4);
/// assert_eq!(plan.loops()?[0].matches("for (").count(), 4);
/// assert!(plan.emit().is_err(), "the statement has no body");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Plan {
    source: Source,
    decisions: Vec<Decision>,
    compiled: Result<Compiled, Error>,
}

impl Plan {
    /// `{ instance -> time }` for each region. It may hold statements that privatisation added.
    pub fn schedules(&self) -> Result<Vec<UnionMap>, Error> {
        self.for_each_region(schedule)
    }

    /// Each region's loops, with a call in place of each statement, as `explain` shows them.
    pub fn loops(&self) -> Result<Vec<String>, Error> {
        self.for_each_region(plan_loops)
    }

    /// The C file, as [`compile`](crate::compile) gives it. Its warnings are those of planning.
    pub fn emit(&self) -> Result<Compiled, Error> {
        self.compiled.clone()
    }

    fn for_each_region<T>(
        &self,
        find: fn(&Scop, &Tree) -> model::Result<T>,
    ) -> Result<Vec<T>, Error> {
        let mut found = Vec::new();
        for decision in &self.decisions {
            let plan = decision.work.plan();
            let region = Some(decision.original.span);
            found.push(query(
                || self.source.clone(),
                region,
                || find(plan.scop(), plan.tree()),
            )?);
        }
        Ok(found)
    }
}

impl std::fmt::Debug for Program {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Program")
            .field("file", &self.name)
            .finish_non_exhaustive()
    }
}

impl std::fmt::Debug for Plan {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Plan")
            .field("file", &self.source.name)
            .finish_non_exhaustive()
    }
}
