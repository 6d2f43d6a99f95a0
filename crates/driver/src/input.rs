//! The first stage: a file of any format becomes models, and the options are resolved against them.
//!
//! A C file has a model for each `#pragma scop` region, or else the reason why the region has none.
//! A kernel file or a JSCoP file is one region. Resolving finds the sizes and arrays that the
//! options name, as `--param n=8` names `n`, and reads the files that they point to.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use tilewright_c::{Host, Language};
use tilewright_comm::Network;
use tilewright_formats::{Format, Jscop, KernelFile, Scan, Text, read_kernel, read_openscop};
use tilewright_frontend as frontend;
use tilewright_model::verify::{Plan, Program};
use tilewright_model::{self as model, Refusal, Scop, Source, Span, check_bounds};
use tilewright_partition::Request;

use crate::compilation::Compilation;
use crate::error::{Error, located_error};
use crate::options::{self, Emit, Options};
use crate::privatise::privatise;
use crate::script::{self, Scripted};
use crate::tuning::Tuning;
use crate::{c_compiler, calibration, progress, reorder, request, settings, source};

pub struct Input {
    pub source: Source,
    pub contents: Contents,
    /// [`Format::Other`] for C.
    pub format: Format,
    /// What was dropped from the text or restored in it, each as a compiler would print it.
    pub notes: Vec<String>,
    /// The grid and the distributions that the file and the options ask for.
    pub request: Request,
    pub network: Network,
    pub tuning: Option<Tuning>,
    scripted: Vec<Scripted>,
    /// The parameters that have a value.
    pub sizes: Vec<(String, i64)>,
}

pub enum Contents {
    C(Box<frontend::File>),
    /// A kernel file, OpenScop, or JSCoP as a kernel without bodies.
    Kernel(Box<KernelFile>),
}

/// What a file's own text gives.
struct Parsed {
    contents: Contents,
    format: Format,
    notes: Vec<String>,
}

/// Reading.
impl Input {
    /// Reads C, a kernel file or JSCoP.
    pub fn read(file: &Path, compilation: &Compilation) -> Result<Input, Error> {
        Input::parse(source::read(file)?, compilation)
    }

    /// Like [`Input::read`], for bytes in memory.
    pub fn parse(source: Source, compilation: &Compilation) -> Result<Input, Error> {
        let is_schedule = Text::read(&source)
            .is_ok_and(|text| matches!(text.format(), Format::Tree | Format::Notation));
        if is_schedule && !source::has_extension(&source, "toml") {
            let error = model::Error::invalid(
                Span::from(0..1),
                "this is a set or a schedule, not a program",
                "`codegen` prints its loops, `--schedule` applies it to a program, \
                 and `convert` makes a kernel file of it",
            );
            return Err(located_error(error, &source, None));
        }
        Input::parse_any_format(source, compilation)
    }

    /// Like [`Input::parse`], and takes a set or a schedule for statements without accesses.
    pub fn parse_any_format(mut source: Source, compilation: &Compilation) -> Result<Input, Error> {
        progress::stage(format!("reading {}", source.name));
        let parsed =
            parse(&mut source, compilation).map_err(|error| located_error(error, &source, None))?;
        let mut input = Input::from_contents(source, parsed.contents, compilation)?;
        input.format = parsed.format;
        input.notes = parsed.notes;
        if let Some(file) = &compilation.options().schedule {
            input.apply_schedule(file, compilation.options())?;
        }
        if let Some(file) = &compilation.options().script {
            input.require_models(compilation.options())?;
            input.scripted = input.run_script(file, compilation.options())?;
        }
        Ok(input)
    }

    /// Resolves the options against models that have been made already.
    pub fn from_contents(
        source: Source,
        contents: Contents,
        compilation: &Compilation,
    ) -> Result<Input, Error> {
        let options = compilation.options();
        let network = match &options.calibration {
            Some(file) => calibration::read(file)?,
            None => Network::default(),
        };
        let tuning = options.tuning.as_deref().map(Tuning::read).transpose()?;
        let mut input = Input {
            source,
            contents,
            format: Format::Other,
            notes: Vec::new(),
            request: Request::default(),
            network,
            tuning,
            scripted: Vec::new(),
            sizes: Vec::new(),
        };
        compilation.budget().grow_for_regions(&input.scops());
        if let Err(error) = input.resolve(options) {
            // An option may name a size or an array of a region that has no model.
            input.require_models(options)?;
            return Err(input.error(error, None));
        }
        Ok(input)
    }

    /// Fills in `request` and `sizes`, and checks them against the models.
    fn resolve(&mut self, options: &Options) -> model::Result<()> {
        options::check(options)?;
        let mut request = Request::default();
        let mut sizes = Vec::new();
        if let Some(kernel) = self.kernel() {
            request = request::of_kernel(kernel)?;
            sizes.clone_from(&kernel.program.sizes);
        }
        let scops = self.scops();
        request::override_sizes(&mut sizes, &scops, options)?;
        request::override_distributions(&mut request, &scops, options)?;
        // A kernel file's bounds were checked when it was read.
        if self.kernel().is_none() && !sizes.is_empty() {
            for scop in &scops {
                for array in scop.array_ids() {
                    check_bounds(scop, array, &scop[array].elements()?, &sizes)?;
                }
            }
        }
        for scop in scops {
            request.check(scop)?;
        }
        self.request = request;
        self.sizes = sizes;
        Ok(())
    }

    fn run_script(&self, file: &Path, options: &Options) -> Result<Vec<Scripted>, Error> {
        if !self
            .scops()
            .iter()
            .map(|scop| (scop.span.start, scop.span.end))
            .all_unique()
        {
            let message = "a script names a region by its place, and this file has one in a template with several instantiations";
            let error = model::Error::unsupported(
                None,
                message,
                "use the template with one set of types, or give options instead",
            );
            return Err(self.error(error, None));
        }
        let positions = 0..self.region_count();
        let regions: Vec<_> = positions
            .map(|position| self.region(position).ok())
            .collect();
        let tiling = settings::for_tiler(options, &self.sizes);
        let program_of = |scop: &Scop| self.privatised(scop, options);
        script::run(file, &regions, &program_of, &tiling)
    }

    fn apply_schedule(&mut self, file: &Path, options: &Options) -> Result<(), Error> {
        let schedule = source::read(file)?;
        let reordering = settings::reordering(options);
        let notes = reorder::apply_file(self.scops_mut(), &schedule, reordering)?;
        self.notes.extend(notes);
        if !settings::keeps_schedule(&self.tuned(options)) {
            self.notes.push(format!(
                "{}: warning: this method of tiling may reorder the schedule again; \
                 leave it out to tile the schedule as it stands",
                schedule.name
            ));
        }
        Ok(())
    }
}

/// The regions.
impl Input {
    pub fn kernel(&self) -> Option<&KernelFile> {
        match &self.contents {
            Contents::C(_) => None,
            Contents::Kernel(kernel) => Some(kernel),
        }
    }

    /// Whether the file has only loops, for which a function was made up.
    pub fn is_fragment(&self) -> bool {
        matches!(&self.contents, Contents::C(file) if file.inferred.is_some())
    }

    /// The C around the regions. A kernel file has none.
    pub fn host(&self) -> Option<&Host> {
        match &self.contents {
            Contents::C(file) => Some(&file.host),
            Contents::Kernel(_) => None,
        }
    }

    /// The language of the file and of its output. A kernel file becomes C.
    pub fn language(&self) -> Language {
        self.host().map_or(Language::C, |host| host.language)
    }

    /// The number of regions, whether or not they have a model.
    pub fn region_count(&self) -> usize {
        match &self.contents {
            Contents::C(file) => file.regions.len(),
            Contents::Kernel(_) => 1,
        }
    }

    /// The model of the region at `position`. All regions count, from 0.
    pub fn region(&self, position: usize) -> Result<&Scop, Error> {
        let count = self.region_count();
        if position >= count {
            let noun = if count == 1 { "region" } else { "regions" };
            let message = format!("the file has {count} {noun}");
            let error = model::Error::invalid(None, message, "--region counts them from 1");
            return Err(self.error(error, None));
        }
        match &self.contents {
            Contents::Kernel(kernel) => Ok(&kernel.scop),
            Contents::C(file) => {
                let region = &file.regions[position];
                match &region.model {
                    Ok((scop, _)) => Ok(scop),
                    Err(error) => Err(self.error(error.clone(), Some(region.span))),
                }
            }
        }
    }

    /// The models of the regions that have one.
    pub fn scops(&self) -> Vec<&Scop> {
        match &self.contents {
            Contents::C(file) => file
                .regions
                .iter()
                .filter_map(|region| region.model.as_ref().ok())
                .map(|(scop, _)| scop)
                .collect(),
            Contents::Kernel(kernel) => vec![&kernel.scop],
        }
    }

    fn scops_mut(&mut self) -> Vec<&mut Scop> {
        match &mut self.contents {
            Contents::C(file) => file
                .regions
                .iter_mut()
                .filter_map(|region| region.model.as_mut().ok())
                .map(|(scop, _)| scop)
                .collect(),
            Contents::Kernel(kernel) => vec![&mut kernel.scop],
        }
    }

    /// Refuses a file in which a region has no model, unless the options say to keep going.
    pub fn require_models(&self, options: &Options) -> Result<(), Error> {
        let Contents::C(file) = &self.contents else {
            return Ok(());
        };
        if options.keep_going {
            return Ok(());
        }
        for region in &file.regions {
            if let Err(error) = &region.model
                && !self.is_left_alone(region.span)
            {
                return Err(self.error(error.clone(), Some(region.span)));
            }
        }
        Ok(())
    }

    /// Whether the user's own OpenMP keeps this region from being compiled.
    pub fn is_left_alone(&self, region: Span) -> bool {
        self.host().is_some_and(|host| host.is_left_alone(region))
    }

    /// For each region that is left alone, the directive of the user's that is the reason.
    pub fn reasons_to_leave_alone(&self) -> Vec<&Refusal> {
        match self.host() {
            Some(host) => host.left_alone.iter().map(|(_, reason)| reason).collect(),
            None => Vec::new(),
        }
    }
}

/// What follows from the file and the options together.
impl Input {
    /// A stage's error as the user sees it, placed at `region` if it has no place of its own.
    pub fn error(&self, error: model::Error, region: Option<Span>) -> Error {
        located_error(error, &self.source, region)
    }

    /// A region as a script finds it.
    pub fn privatised(&self, scop: &Scop, options: &Options) -> model::Result<Program> {
        let tiling = settings::for_tiler(options, &self.sizes);
        Ok(privatise(scop.clone(), self.kernel().is_some(), &tiling)?.0)
    }

    /// What `--script` made of a region, if it has steps for it.
    pub fn scripted_plan(&self, scop: &Scop) -> Option<&Plan> {
        let scripted = self.scripted.iter().find(|done| done.region == scop.span)?;
        Some(&scripted.plan)
    }

    /// The line on which a span starts, counted from 1.
    pub fn line_of(&self, span: Span) -> usize {
        let (_file, line) = self.source.location(span.start);
        line
    }

    /// The file, its headers and the files that the options name. No output may replace one.
    pub fn files(&self, options: &Options) -> Vec<PathBuf> {
        let mut files = options::named_files(options);
        files.push(PathBuf::from(&self.source.name));
        if let Some(host) = self.host() {
            files.extend(host.headers.iter().cloned());
        }
        files
    }

    /// The options, with the tuning in place of what they leave open.
    pub fn tuned(&self, options: &Options) -> Options {
        match &self.tuning {
            Some(tuning) => tuning.apply(options),
            None => options.clone(),
        }
    }

    /// The number of ranks for a run: `wanted`, or else the grid's, or else `default`.
    pub fn ranks(&self, wanted: Option<usize>, default: usize) -> Result<usize, Error> {
        self.check_ranks(wanted)?;
        Ok(wanted.or(self.request.fixed_ranks()).unwrap_or(default))
    }

    /// Refuses a number of ranks that contradicts the grid.
    pub fn check_ranks(&self, wanted: Option<usize>) -> Result<(), Error> {
        let (Some(wanted), Some(fixed)) = (wanted, self.request.fixed_ranks()) else {
            return Ok(());
        };
        if wanted == fixed {
            return Ok(());
        }
        let grid_in_file = self.kernel().and_then(|kernel| kernel.grid.as_ref());
        let error = model::Error::invalid(
            grid_in_file.map(|(_, span)| *span),
            format!("the grid has {fixed} ranks, and --ranks asks for {wanted}"),
            "leave --ranks out, or give a --grid of that many",
        );
        Err(self.error(error, None))
    }
}

/// Hands the file to the reader of its format. That of C may paste headers into it.
fn parse(source: &mut Source, compilation: &Compilation) -> model::Result<Parsed> {
    if source::is_fortran(source) {
        return Err(model::Error::unsupported(
            Span::from(0..1),
            "this is Fortran, and Tilewright reads C and C++",
            "move the loops to a C function, with the subscripts in reverse order, compile that \
             file, and call it through `bind(C)`: docs/cpp.md has an example",
        ));
    }
    let text = Text::read(source);
    if source::is_c(source, &text) {
        let is_in_build = compilation.build_command().is_some();
        let selection = frontend::Selection {
            functions: compilation.options().functions.clone(),
            is_automatic: compilation.options().auto,
            may_find_nothing: is_in_build,
            keeps_nests: compilation.keeps_nests(),
            inlines_all: compilation.options().emit == Emit::Library
                || crate::settings::gpu_api(compilation.options()).is_some(),
        };
        // In a build, what is no valid C is the C compiler's to refuse.
        let language = Language::of(&source.name, compilation.options().standard.as_deref());
        let read = if is_in_build || language == Language::Cpp {
            frontend::read_selected
        } else {
            frontend::read_or_complete
        };
        let mut file = read(
            source,
            &c_compiler::preprocessing(compilation, language),
            &selection,
        )?;
        file.host.keeps_file_name = is_in_build;
        let inferred = file.inferred.iter();
        let notes = inferred
            .map(|note| format!("{}: note: {note}", source.name))
            .collect();
        return Ok(Parsed {
            contents: Contents::C(Box::new(file)),
            format: Format::Other,
            notes,
        });
    }
    let mut text = text?;
    let format = match text.format() {
        // The header of a TOML table, `[[statements]]`, starts like isl's list of parameters.
        Format::Other | Format::Notation if source::has_extension(source, "toml") => Format::Kernel,
        format => format,
    };
    let kernel = match format {
        Format::Kernel => read_kernel(&text.in_place(source), &compilation.options().sizes)?,
        Format::Jscop => Jscop::read(&text)?.to_kernel()?,
        Format::OpenScop => read_openscop(&mut text, &compilation.options().sizes)?,
        Format::Tree | Format::Notation => Scan::read(&mut text)?.to_kernel()?,
        Format::Other => {
            return Err(model::Error::invalid(
                Span::from(0..1),
                "this is in no format that Tilewright reads",
                "give C or C++ with `#pragma scop`, a kernel file with `[[statements]]`, a JSCoP file or an OpenScop file",
            ));
        }
    };
    Ok(Parsed {
        contents: Contents::Kernel(Box::new(kernel)),
        format,
        notes: source::notes(source, &text),
    })
}
