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
//! (options.tiling, options.tile_sizes) = (Tiling::Affine, vec![4]);
//! let plan = program.plan(&options)?;
//! assert!(plan.loops()?[0].contains("4 * c0"));
//! assert!(String::from_utf8_lossy(&plan.emit()?.code).contains("int main("));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! These values hold isl objects, so they stay on the thread that made them. Serialise a program to
//! hand it to another. The stages recurse over expressions on the caller's stack.

use std::path::Path;

use serde::{Deserialize, Serialize};
use tilewright_c::{Host, Site};
use tilewright_codegen::plan_loops;
use tilewright_frontend as frontend;
use tilewright_isl::{UnionMap, UnionSet};
use tilewright_model::{self as model, Access, Reordering, Scop, Source, Span, Tree};

use crate::input::{self, Contents, Input};
use crate::pipeline::{self, Decision};
use crate::{Compiled, Error, Options, budget, reorder};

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

#[derive(Clone, Serialize, Deserialize)]
enum Models {
    C(Box<Host>, Vec<(Span, Scop, Site)>),
    Kernel(Box<tilewright_formats::KernelFile>),
}

impl Program {
    /// Reads a file. Of the options, those for the preprocessor, the sizes, `schedule` and
    /// `keep_going` apply here. The last leaves out the regions that have no model.
    ///
    /// ```
    /// let error = tilewright::stages::Program::read("../../data/guard/call_side_effect.c", &Default::default());
    /// assert_eq!(error.unwrap_err().kind(), tilewright::ErrorKind::Unsupported);
    /// ```
    pub fn read(file: impl AsRef<Path>, options: &Options) -> Result<Program, Error> {
        Program::of(input::source(file.as_ref())?, options)
    }

    /// Like [`Program::read`], for text in memory. `name` stands in messages.
    ///
    /// ```
    /// let text = "[[statements]]\ndomain = '{ S[i] : 0 <= i < }'";
    /// let error = tilewright::stages::Program::parse("mine", text, &Default::default()).unwrap_err();
    /// assert!(error.to_string().starts_with("mine:2:"));
    /// ```
    pub fn parse(name: &str, text: &str, options: &Options) -> Result<Program, Error> {
        Program::of(
            Source {
                name: name.to_owned(),
                bytes: text.into(),
            },
            options,
        )
    }

    fn of(source: Source, options: &Options) -> Result<Program, Error> {
        let input = budget::for_command(options.time_limit, || Input::of(source, options))?;
        pipeline::require_models(&input, options)?;
        let models = match input.contents {
            Contents::Kernel(kernel) => Models::Kernel(kernel),
            Contents::C(mut file) => {
                // A region that stays as it is needs its arrays on rank 0.
                let refused = || file.regions.iter().filter(|region| region.model.is_err());
                file.host
                    .closed_loops
                    .retain(|closed| !refused().any(|region| closed.span.contains(region.span)));
                let model = |region: frontend::Region| {
                    region
                        .model
                        .ok()
                        .map(|(scop, site)| (region.span, scop, site))
                };
                Models::C(
                    Box::new(file.host),
                    file.regions.into_iter().filter_map(model).collect(),
                )
            }
        };
        Ok(Program {
            name: input.source.name,
            bytes: input.source.bytes,
            models,
        })
    }

    fn source(&self) -> Source {
        Source {
            name: self.name.clone(),
            bytes: self.bytes.clone(),
        }
    }

    /// The regions in the file's order. Only a C file can have more than one.
    ///
    /// ```
    /// let program = tilewright::stages::Program::read("../../data/accept/two_regions.c", &Default::default())?;
    /// assert!(program.regions().len() >= 2);
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    pub fn regions(&self) -> Vec<Region<'_>> {
        match &self.models {
            Models::C(_, regions) => regions
                .iter()
                .map(|(_, scop, _)| Region {
                    program: self,
                    scop,
                })
                .collect(),
            Models::Kernel(kernel) => vec![Region {
                program: self,
                scop: &kernel.scop,
            }],
        }
    }

    /// The program with one region in the order of `{ instance -> time }`, if that gives the same bits.
    /// Plan it with [`Tiling::None`](crate::Tiling::None) to keep that order.
    ///
    /// ```
    /// let text = "[[statements]]\ndomain = '{ S[i, j] : 0 <= i, j < 8 }'\nwrites = '{ S[i, j] -> A[i] }'";
    /// let program = tilewright::stages::Program::parse("rows", text, &Default::default())?;
    /// assert!(program.reorder(0, &"{ S[i, j] -> [j, -i] }".parse()?).is_ok());
    /// let refusal = program.reorder(0, &"{ S[i, j] -> [i, -j] }".parse()?).unwrap_err();
    /// assert!(refusal.to_string().contains("no longer runs after"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn reorder(&self, region: usize, schedule: &UnionMap) -> Result<Program, Error> {
        let mut program = self.clone();
        let scop = match &mut program.models {
            Models::C(_, regions) => regions.get_mut(region).map(|(_, scop, _)| scop),
            Models::Kernel(kernel) => (region == 0).then_some(&mut kernel.scop),
        };
        let result = match scop {
            Some(scop) => {
                let span = scop.span;
                budget::for_command(None, || {
                    reorder::apply(vec![scop], schedule, span, Reordering::Exact)
                })
            }
            None => Err(model::Error::invalid(
                None,
                format!("there is no region {region}"),
                "regions count from 0",
            )),
        };
        result
            .map(|()| program)
            .map_err(|error| Error::located(error, &self.source(), None))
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
        let contents = match self.models.clone() {
            Models::Kernel(kernel) => Contents::Kernel(kernel),
            Models::C(host, regions) => {
                let region = |(span, scop, site)| frontend::Region {
                    span,
                    model: Ok((scop, site)),
                };
                let regions = regions.into_iter().map(region).collect();
                Contents::C(Box::new(frontend::File {
                    host: *host,
                    regions,
                }))
            }
        };
        budget::for_command(options.time_limit, || {
            let input = Input::with_contents(self.source(), contents, options)?;
            let (regions, compiled) = pipeline::analyse(&input, options)?;
            Ok(Plan {
                source: input.source,
                regions,
                compiled,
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
/// assert!(region.dependences()?.is_equal(&"[N] -> { S[i] -> S[i + 1] : 0 < i < N - 1 }".parse()?)?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Region<'a> {
    program: &'a Program,
    scop: &'a Scop,
}

impl Region<'_> {
    fn answer<T>(&self, find: impl FnOnce(&Scop) -> model::Result<T>) -> Result<T, Error> {
        let answer = budget::for_command(None, || find(self.scop));
        answer.map_err(|error| Error::located(error, &self.program.source(), Some(self.scop.span)))
    }

    /// The union of the statements' domains.
    pub fn instances(&self) -> Result<UnionSet, Error> {
        self.answer(|scop| {
            Ok(UnionSet::from_sets(
                scop.statements.iter().map(|statement| &statement.domain),
            )?)
        })
    }

    /// `{ instance -> element that it may read }`.
    pub fn reads(&self) -> Result<UnionMap, Error> {
        self.accesses(|access| access.exposed)
    }

    /// `{ instance -> element that it may write }`.
    pub fn writes(&self) -> Result<UnionMap, Error> {
        self.accesses(Access::writes)
    }

    fn accesses(&self, wanted: fn(&Access) -> bool) -> Result<UnionMap, Error> {
        self.answer(|scop| {
            let accesses = scop
                .statement_ids()
                .flat_map(|id| scop.shared_accesses(id))
                .filter(|access| wanted(access));
            Ok(UnionMap::from_maps(
                accesses.map(|access| &access.relation),
            )?)
        })
    }

    /// `{ instance -> time }` before any tiling.
    pub fn order(&self) -> Result<UnionMap, Error> {
        self.answer(|scop| schedule(scop, &scop.order))
    }

    /// `{ source -> sink }`: the direct flow, anti and output dependences, or those that the file gives.
    pub fn dependences(&self) -> Result<UnionMap, Error> {
        self.answer(|scop| {
            Ok(UnionMap::from_maps(
                model::dependences(scop, &scop.order)?
                    .iter()
                    .map(|it| &it.relation),
            )?)
        })
    }
}

fn schedule(scop: &Scop, order: &Tree) -> model::Result<UnionMap> {
    let instances = UnionSet::from_sets(scop.statements.iter().map(|statement| &statement.domain))?;
    Ok(
        UnionMap::from_maps(&tilewright_formats::times(scop, order)?)?
            .intersect_domain(&instances)?,
    )
}

/// A verified schedule for each region of a [`Program`].
///
/// ```
/// let mut options = tilewright::Options::default();
/// (options.tiling, options.tile_sizes) = (tilewright::Tiling::Affine, vec![4]);
/// let text = "[[statements]]\ndomain = '{ S[i, j] : 0 <= i, j < 8 }'\nwrites = '{ S[i, j] -> A[i, j] }'";
/// let plan = tilewright::stages::Program::parse("fill", text, &options)?.plan(&options)?;
/// assert_eq!(plan.schedules()?[0].range()?.sets()?[0].rank()?, 4);
/// assert_eq!(plan.loops()?[0].matches("for (").count(), 4);
/// assert!(plan.emit().is_err(), "the statement has no body");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Plan {
    source: Source,
    regions: Vec<Decision>,
    compiled: Result<Compiled, Error>,
}

impl Plan {
    fn each<T>(&self, find: fn(&Scop, &Tree) -> model::Result<T>) -> Result<Vec<T>, Error> {
        let answer = |decision: &Decision| {
            let plan = decision.work.plan();
            let answer = budget::for_command(None, || find(plan.scop(), plan.tree()));
            answer
                .map_err(|error| Error::located(error, &self.source, Some(decision.original.span)))
        };
        self.regions.iter().map(answer).collect()
    }

    /// `{ instance -> time }` for each region. It may hold statements that privatisation added.
    pub fn schedules(&self) -> Result<Vec<UnionMap>, Error> {
        self.each(schedule)
    }

    /// Each region's loops, with a call in place of each statement, as `explain` shows them.
    pub fn loops(&self) -> Result<Vec<String>, Error> {
        self.each(plan_loops)
    }

    /// The C file, as [`compile`](crate::compile) gives it. Its warnings are those of planning.
    pub fn emit(&self) -> Result<Compiled, Error> {
        self.compiled.clone()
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
