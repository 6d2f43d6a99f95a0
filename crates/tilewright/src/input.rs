//! A file of any format, read into models, and the options resolved against it.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use tilewright_formats::{Format, Jscop, KernelFile, Scan, Text, read_kernel};
use tilewright_frontend as frontend;
use tilewright_model::{self as model, Names, Scop, Source, Span, check_bounds};
use tilewright_partition::{Distribution, Request};

use crate::{Error, Options, budget, progress, reorder};

pub struct Input {
    pub source: Source,
    pub contents: Contents,
    pub format: Format,
    /// What was dropped from the text or restored in it, each as a compiler would print it.
    pub notes: Vec<String>,
    pub request: Request,
    pub network: tilewright_comm::Network,
    pub tuning: Option<crate::tune::Tuning>,
    /// The parameters that have a value.
    pub sizes: Vec<(String, i64)>,
}

pub enum Contents {
    C(Box<frontend::File>),
    /// A kernel file, or JSCoP as a kernel without bodies.
    Kernel(Box<KernelFile>),
}

pub fn source(file: &Path) -> Result<Source, Error> {
    let bytes = std::fs::read(file)
        .map_err(|error| Error::system(&format!("cannot read {}", file.display()), &error))?;
    Ok(Source {
        name: file.display().to_string(),
        bytes,
    })
}

/// What was dropped from the file's text or restored in it, as a compiler would print it.
pub fn notes(source: &Source, text: &Text) -> Vec<String> {
    text.notes
        .iter()
        .map(|note| format!("{}: note: {note}", source.name))
        .collect()
}

pub fn has_extension(source: &Source, wanted: &str) -> bool {
    Path::new(&source.name)
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// Whether the file goes to the C front end. Its name only decides where its content does not.
pub fn is_c(source: &Source, text: &model::Result<Text>) -> bool {
    let is_marked = || source.bytes.windows(6).any(|word| word == b"pragma");
    text.as_ref()
        .map_or(true, |text| text.format() == Format::Other)
        && !has_extension(source, "toml")
        && (has_extension(source, "c") || has_extension(source, "h") || is_marked())
}

impl Input {
    pub fn read(file: &Path, options: &Options) -> Result<Input, Error> {
        Input::of(source(file)?, options)
    }

    /// Reads C, a kernel file or JSCoP.
    pub fn of(source: Source, options: &Options) -> Result<Input, Error> {
        if Text::read(&source)
            .is_ok_and(|text| matches!(text.format(), Format::Tree | Format::Notation))
            && !has_extension(&source, "toml")
        {
            let hint = "`codegen` prints its loops, `--schedule` applies it to a program, and `convert` makes a kernel file of it";
            let error = model::Error::invalid(
                Span::from(0..1),
                "this is a set or a schedule, not a program",
                hint,
            );
            return Err(Error::located(error, &source, None));
        }
        Input::with_orders(source, options)
    }

    /// Like [`Input::of`], and takes a set or a schedule for statements without accesses.
    pub fn with_orders(source: Source, options: &Options) -> Result<Input, Error> {
        progress::stage(format!("reading {}", source.name));
        let (contents, format, notes) =
            contents(&source, options).map_err(|error| Error::located(error, &source, None))?;
        let mut input = Input {
            format,
            notes,
            ..Input::with_contents(source, contents, options)?
        };
        if let Some(file) = &options.schedule {
            reorder::from_file(&mut input, file, options)?;
        }
        Ok(input)
    }

    pub fn with_contents(
        source: Source,
        contents: Contents,
        options: &Options,
    ) -> Result<Input, Error> {
        let format = Format::Other;
        let notes = Vec::new();
        let network = crate::ranks::network(options.calibration.as_deref())?;
        let tuning = options
            .tuning
            .as_deref()
            .map(crate::tune::Tuning::read)
            .transpose()?;
        let mut input = Input {
            source,
            contents,
            format,
            notes,
            network,
            tuning,
            request: Request::default(),
            sizes: Vec::new(),
        };
        budget::allowance(options.time_limit, &input.scops()).grant();
        input
            .resolve(options)
            .map_err(|error| input.error(error, None))?;
        Ok(input)
    }

    pub fn error(&self, error: model::Error, region: Option<Span>) -> Error {
        Error::located(error, &self.source, region)
    }

    /// The file, its headers and the files that the options name. No output may replace one of them.
    pub fn files(&self, options: &Options) -> Vec<PathBuf> {
        let mut files = options.files();
        files.push(PathBuf::from(&self.source.name));
        if let Contents::C(file) = &self.contents {
            files.extend(file.host.headers.iter().cloned());
        }
        files
    }

    /// Whether the user's OpenMP keeps this region from being compiled.
    pub fn is_left_alone(&self, region: Span) -> bool {
        matches!(&self.contents, Contents::C(file) if file.host.is_left_alone(region))
    }

    /// The options, with the tuning in place of what they leave open.
    pub fn tuned(&self, options: &Options) -> Options {
        self.tuning
            .as_ref()
            .map_or_else(|| options.clone(), |tuning| tuning.apply(options))
    }

    /// The region that has `before` others before it, whether or not those have a model.
    pub fn region(&self, before: usize) -> Result<&Scop, Error> {
        let models = match &self.contents {
            Contents::C(file) => file
                .regions
                .iter()
                .map(|it| (it.model.as_ref().map(|it| &it.0), it.span))
                .collect(),
            Contents::Kernel(kernel) => vec![(Ok(&kernel.scop), kernel.scop.span)],
        };
        let (model, span) = models.get(before).ok_or_else(|| {
            let message = format!(
                "the file has {}",
                tilewright_viz::counted(models.len(), "region")
            );
            self.error(
                model::Error::invalid(None, message, "--region counts them from 1"),
                None,
            )
        })?;
        model.map_err(|error| self.error(error.clone(), Some(*span)))
    }

    pub fn region_count(&self) -> usize {
        if let Contents::C(file) = &self.contents {
            file.regions.len()
        } else {
            1
        }
    }

    pub fn kernel(&self) -> Option<&KernelFile> {
        if let Contents::Kernel(kernel) = &self.contents {
            Some(kernel)
        } else {
            None
        }
    }

    /// The regions that have a model.
    pub fn scops(&self) -> Vec<&Scop> {
        match &self.contents {
            Contents::C(file) => file
                .regions
                .iter()
                .filter_map(|region| Some(&region.model.as_ref().ok()?.0))
                .collect(),
            Contents::Kernel(kernel) => vec![&kernel.scop],
        }
    }

    pub fn scops_mut(&mut self) -> Vec<&mut Scop> {
        match &mut self.contents {
            Contents::C(file) => file
                .regions
                .iter_mut()
                .filter_map(|region| Some(&mut region.model.as_mut().ok()?.0))
                .collect(),
            Contents::Kernel(kernel) => vec![&mut kernel.scop],
        }
    }

    fn resolve(&mut self, options: &Options) -> model::Result<()> {
        if let Some((message, hint)) = options.fault() {
            return Err(model::Error::invalid(None, message, hint));
        }
        let mut request = self.files_request()?;
        let scops = self.scops();
        let mut sizes = self
            .kernel()
            .map(|kernel| kernel.program.sizes.clone())
            .unwrap_or_default();
        for (name, value) in &options.sizes {
            let name = known(name, "size", scops.iter().flat_map(|scop| &scop.parameters))?;
            sizes.retain(|(earlier, _)| *earlier != name);
            sizes.push((name, *value));
        }
        for text in &options.distributions {
            let mut distribution: Distribution = parse(text, None)?;
            let arrays = scops
                .iter()
                .flat_map(|scop| &scop.arrays)
                .filter(|array| array.rank() > 0);
            distribution.array = known(
                &distribution.array,
                "array",
                arrays.map(|array| &array.name),
            )?;
            request
                .distributions
                .retain(|earlier| earlier.array != distribution.array);
            request.distributions.push(distribution);
        }
        if let Some(grid) = &options.grid {
            (request.grid, request.ranks) = (Some(parse(grid, None)?), None);
        }
        for scop in scops
            .iter()
            .filter(|_| self.kernel().is_none() && !sizes.is_empty())
        {
            scop.array_ids().try_for_each(|array| {
                check_bounds(scop, array, &scop[array].elements()?, &sizes)
            })?;
        }
        scops.iter().try_for_each(|scop| request.check(scop))?;
        (self.request, self.sizes) = (request, sizes);
        Ok(())
    }

    fn files_request(&self) -> model::Result<Request> {
        let Some(kernel) = self.kernel() else {
            return Ok(Request::default());
        };
        let distribution = |(text, span): &(String, Span)| {
            Ok(Distribution {
                span: Some(*span),
                ..parse(text, Some(*span))?
            })
        };
        let request = Request {
            distributions: kernel
                .distributions
                .iter()
                .map(distribution)
                .collect::<model::Result<_>>()?,
            grid: kernel
                .grid
                .as_ref()
                .map(|(text, span)| parse(text, Some(*span)))
                .transpose()?,
            ranks: kernel.ranks.map(|(ranks, _)| ranks),
            stationary: None,
        };
        if let Some((grid, (ranks, span))) = request
            .grid
            .as_ref()
            .zip(kernel.ranks)
            .filter(|(grid, (ranks, _))| grid.ranks() != Some(*ranks))
        {
            return Err(model::Error::invalid(
                span,
                format!("the grid {grid} does not have {ranks} ranks"),
                "leave `ranks` out, or make the two agree",
            ));
        }
        Ok(request)
    }

    /// The number of ranks for a run: `wanted`, unless that contradicts the grids.
    pub fn ranks(&self, wanted: Option<usize>, default: usize) -> Result<usize, Error> {
        match (wanted, self.request.fixed_ranks()) {
            (Some(wanted), Some(fixed)) if wanted != fixed => {
                let span = self
                    .kernel()
                    .and_then(|kernel| kernel.grid.as_ref())
                    .map(|(_, span)| *span);
                let message = format!("the grid has {fixed} ranks, and --ranks asks for {wanted}");
                Err(self.error(
                    model::Error::invalid(
                        span,
                        message,
                        "leave --ranks out, or give a --grid of that many",
                    ),
                    None,
                ))
            }
            (wanted, fixed) => Ok(wanted.or(fixed).unwrap_or(default)),
        }
    }
}

fn contents(source: &Source, options: &Options) -> model::Result<(Contents, Format, Vec<String>)> {
    let text = Text::read(source);
    if is_c(source, &text) {
        let file = frontend::read(source, &options.preprocessing())?;
        return Ok((Contents::C(Box::new(file)), Format::Other, Vec::new()));
    }
    let mut text = text?;
    let format = match text.format() {
        // A table's header starts like a list of parameters.
        Format::Other | Format::Notation if has_extension(source, "toml") => Format::Kernel,
        format => format,
    };
    let kernel = match format {
        Format::Kernel => read_kernel(&text.in_place(source), &options.sizes)?,
        Format::Jscop => Jscop::read(&text)?.to_kernel()?,
        Format::Tree | Format::Notation => Scan::read(&mut text)?.to_kernel()?,
        Format::Other => {
            let hint =
                "give C with `#pragma scop`, a kernel file with `[[statements]]`, or a JSCoP file";
            return Err(model::Error::invalid(
                Span::from(0..1),
                "this is in no format that Tilewright reads",
                hint,
            ));
        }
    };
    Ok((
        Contents::Kernel(Box::new(kernel)),
        format,
        notes(source, &text),
    ))
}

fn parse<T: std::str::FromStr<Err = String>>(text: &str, span: Option<Span>) -> model::Result<T> {
    text.parse().map_err(|message: String| {
        model::Error::invalid(span, message, "see docs/mpi.md for grids and distributions")
    })
}

/// The model's name for what the user calls `name`.
pub fn known<'a>(
    name: &str,
    what: &str,
    names: impl Iterator<Item = &'a String>,
) -> model::Result<String> {
    let names = names.unique().collect_vec();
    let safe = Names::default().fresh(name);
    let found = [name, &safe]
        .into_iter()
        .find(|wish| names.iter().any(|known| known == wish));
    found.map(String::from).ok_or_else(|| {
        let hint = if names.is_empty() {
            format!("it has no {what}s")
        } else {
            format!("it has {}", names.iter().join(", "))
        };
        model::Error::invalid(None, format!("the file has no {what} named `{name}`"), hint)
    })
}
