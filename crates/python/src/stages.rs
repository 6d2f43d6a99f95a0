//! The pipeline for Python: each stage is a function from a source and flags to JSON.
//!
//! Nothing is kept from one call to the next. A stage reads the source again, which takes little
//! time beside planning, and so a `Program` in Python is a plain value.

use pyo3::prelude::*;
use serde_json::{Value, json};
use tilewright::embedding::{self, Extras, accesses, instances, schedule};
use tilewright::tiles::{Relation, Repair, Selection};
use tilewright_c::Choice;
use tilewright_codegen::{plan_loops, statement_text};
use tilewright_driver::{Compilation, Contents, Error, Input, Tiling, pipeline};
use tilewright_model::{self as model, Access, Scop, Source};

use crate::failure::{Failure, Result};
use crate::worker;

/// A program, and the flags of the command line that apply to it.
#[derive(FromPyObject)]
pub struct Request {
    name: String,
    text: Vec<u8>,
    flags: Vec<String>,
}

impl Request {
    pub fn source(&self) -> Source {
        Source::new(self.name.clone(), self.text.clone())
    }

    pub fn options(&self) -> Result<(tilewright::Options, Selection)> {
        embedding::read_flags(&self.flags).map_err(|complaint| Failure::of_flags(&complaint))
    }

    /// Reads the program and runs `stage` on it, under the budget of one command.
    fn run(
        self,
        py: Python<'_>,
        reading: Reading,
        stage: impl FnOnce(&Input, &Compilation, &Selection) -> Result<Value> + Send + 'static,
    ) -> PyResult<String> {
        worker::run_afresh(py, move || {
            let (options, selection) = self.options()?;
            let mut compilation = Compilation::new(options);
            if reading == Reading::Nests {
                compilation = compilation.about_nests();
            }
            let result = compilation.run(|compilation| {
                let input = read(self.source(), compilation)?;
                input.require_models(compilation.options())?;
                Ok(stage(&input, compilation, &selection))
            })?;
            Ok(result?.to_string())
        })
    }
}

/// Reads a program. A nest that a search has found is compiled only where that promises a gain. But
/// whoever names an order for the only nest means it, just as if it had markers.
pub fn read(source: Source, compilation: &Compilation) -> std::result::Result<Input, Error> {
    let mut input = Input::parse(source, compilation)?;
    let options = compilation.options();
    let names_an_order = options.script.is_some()
        || options.schedule.is_some()
        || options.tiling != Tiling::Auto
        || options.tile_map.is_some()
        || !options.tile_sizes.is_empty();
    if names_an_order
        && let Contents::C(file) = &mut input.contents
        && let [only] = &mut file.regions[..]
        && let Ok((_, site)) = &mut only.model
    {
        site.choice = Choice::Marked;
    }
    Ok(input)
}

/// What the regions of a marked time loop that swaps pointers are.
#[derive(PartialEq)]
enum Reading {
    /// Each nest inside it, as for the command `tiles`.
    Nests,
    /// The whole loop, as for `compile`.
    Whole,
}

/// The model of each region.
#[pyfunction]
fn program_model(py: Python<'_>, request: Request) -> PyResult<String> {
    request.run(py, Reading::Nests, |input, _, _| {
        let regions = for_each_region(input, |scop| model_of(input, scop))?;
        Ok(json!({ "regions": regions, "sizes": input.sizes, "warnings": input.notes }))
    })
}

/// The dependences of each region.
#[pyfunction]
fn program_dependences(py: Python<'_>, request: Request) -> PyResult<String> {
    request.run(py, Reading::Nests, |input, _, _| {
        Ok(for_each_region(input, dependences_of)?.into())
    })
}

/// The verified schedule of each region, and the generated code or why there is none.
#[pyfunction]
fn program_plan(py: Python<'_>, request: Request) -> PyResult<String> {
    request.run(py, Reading::Whole, |input, compilation, _| {
        let analysed = pipeline::analyse(input, compilation)?;
        let mut regions = Vec::new();
        for decision in &analysed.decisions {
            let plan = decision.work.plan();
            let locate = |error| input.error(error, Some(decision.original.span));
            regions.push(json!({
                "method": decision.method_name(),
                "schedule": schedule(plan.scop(), plan.tree()).map_err(locate)?,
                "loops": plan_loops(plan.scop(), plan.tree()).map_err(locate)?,
            }));
        }
        let mut compiled = analysed.compiled;
        // A search in the whole file is silent about what it leaves alone, which here may be all.
        if let Ok(compiled) = &mut compiled
            && regions.is_empty()
            && compilation.options().auto
        {
            let reasons = analysed.declined.iter().map(|declined| &declined.reason);
            compiled
                .warnings
                .extend(reasons.map(|reason| reason.render(&input.source, "warning")));
        }
        Ok(match compiled {
            Ok(compiled) => json!({
                "regions": regions,
                "code": String::from_utf8_lossy(&compiled.code),
                "kernels": compiled.kernels,
                "warnings": compiled.warnings,
            }),
            Err(error) => {
                json!({ "regions": regions, "refusal": error.to_string(), "warnings": [] })
            }
        })
    })
}

/// What `tilewright comm --json` prints. With `formulas` that includes what `sender` sends.
#[pyfunction]
fn program_traffic(
    py: Python<'_>,
    request: Request,
    formulas: bool,
    sender: Option<usize>,
) -> PyResult<String> {
    request.run(py, Reading::Whole, move |input, compilation, _| {
        let extras = if formulas {
            Extras::formulas_for(sender)
        } else {
            Extras::default()
        };
        let traffic = embedding::traffic(input, compilation, &extras)?;
        Ok(serde_json::to_value(traffic)?)
    })
}

/// One relation of tiling by closure, by its name in the literature, such as `R_TILE`.
#[pyfunction]
fn tiles_relation(py: Python<'_>, request: Request, name: String) -> PyResult<String> {
    request.run(py, Reading::Nests, move |input, compilation, selection| {
        let relation: Relation = embedding::named(&name.replace('_', "-"))
            .map_err(|hint| Failure::invalid(&format!("there is no relation `{name}`"), &hint))?;
        let nest = embedding::nest(input, compilation.options(), selection)?;
        let answer = nest.relation(relation)?;
        Ok(json!({ "relation": answer.relation, "is_exact": answer.is_exact }))
    })
}

/// Whether the tiles may run in lexicographic order at all sizes.
#[pyfunction]
fn tiles_are_legal(py: Python<'_>, request: Request) -> PyResult<String> {
    request.run(py, Reading::Nests, |input, compilation, selection| {
        let nest = embedding::nest(input, compilation.options(), selection)?;
        Ok(nest.is_always_legal()?.into())
    })
}

/// The tile graph at fixed sizes, after the repair of this name.
#[pyfunction]
fn tiles_graph(py: Python<'_>, request: Request, repair: String) -> PyResult<String> {
    request.run(py, Reading::Nests, move |input, compilation, selection| {
        let repair: Repair = embedding::named(&repair)
            .map_err(|hint| Failure::invalid(&format!("there is no repair `{repair}`"), &hint))?;
        let nest = embedding::nest(input, compilation.options(), selection)?;
        Ok(serde_json::to_value(nest.graph(repair)?)?)
    })
}

fn for_each_region(
    input: &Input,
    describe: impl Fn(&Scop) -> model::Result<Value>,
) -> std::result::Result<Vec<Value>, Error> {
    let located = |scop: &Scop| describe(scop).map_err(|error| input.error(error, Some(scop.span)));
    input.scops().into_iter().map(located).collect()
}

fn model_of(input: &Input, scop: &Scop) -> model::Result<Value> {
    let mut statements = serde_json::Map::new();
    for statement in &scop.statements {
        let text = statement_text(scop, statement)?;
        statements.insert(statement.name.clone(), text.into());
    }
    let (ordered, order) = match input.scripted_plan(scop) {
        Some(plan) => (plan.scop(), plan.tree()),
        None => (scop, &scop.order),
    };
    Ok(json!({
        "line": input.line_of(scop.span),
        "parameters": scop.parameters,
        "statements": statements,
        "instances": instances(scop)?,
        "reads": accesses(scop, |access| access.exposed)?,
        "writes": accesses(scop, Access::writes)?,
        "order": schedule(ordered, order)?,
    }))
}

fn dependences_of(scop: &Scop) -> model::Result<Value> {
    let mut list = Vec::new();
    for dependence in model::dependences(scop, &scop.order)? {
        let iterators = &scop[dependence.source].iterators;
        list.push(json!({
            "kind": dependence.kind.noun(),
            "array": dependence.array.map(|array| &scop[array].name),
            "relation": dependence.relation.with_dim_names(iterators)?,
        }));
    }
    Ok(list.into())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(program_model, module)?)?;
    module.add_function(wrap_pyfunction!(program_dependences, module)?)?;
    module.add_function(wrap_pyfunction!(program_plan, module)?)?;
    module.add_function(wrap_pyfunction!(program_traffic, module)?)?;
    module.add_function(wrap_pyfunction!(tiles_relation, module)?)?;
    module.add_function(wrap_pyfunction!(tiles_are_legal, module)?)?;
    module.add_function(wrap_pyfunction!(tiles_graph, module)?)
}
