//! The sizes and the distributions that the user asks for.
//!
//! A kernel file can state both, and an option replaces what the file states. For example, with
//! `params = { N = 100, M = 50 }` in the file, `--param N=8` gives `N = 8` and `M = 50`.

use std::str::FromStr;

use itertools::Itertools;
use tilewright_formats::KernelFile;
use tilewright_model::{self as model, Names, Scop, Span};
use tilewright_partition::{Distribution, Request};

use crate::options::{Emit, Options};

/// The grid, the number of ranks and the distributions that a kernel file states.
pub fn of_kernel(kernel: &KernelFile) -> model::Result<Request> {
    let mut request = Request::default();
    for (text, span) in &kernel.distributions {
        request.distributions.push(Distribution {
            span: Some(*span),
            ..parse(text, Some(*span))?
        });
    }
    if let Some((text, span)) = &kernel.grid {
        request.grid = Some(parse(text, Some(*span))?);
    }
    if let Some((ranks, span)) = kernel.ranks {
        request.ranks = Some(ranks);
        if let Some(grid) = &request.grid
            && grid.ranks() != Some(ranks)
        {
            return Err(model::Error::invalid(
                span,
                format!("the grid {grid} does not have {ranks} ranks"),
                "leave `ranks` out, or make the two agree",
            ));
        }
    }
    Ok(request)
}

/// Puts the options' distributions and grid in place of those in `request`.
pub fn override_distributions(
    request: &mut Request,
    scops: &[&Scop],
    options: &Options,
) -> model::Result<()> {
    for text in &options.distributions {
        let mut distribution: Distribution = parse(text, None)?;
        if distribution.owner_map.is_some() && options.emit == Emit::Library {
            let message = "a library takes blocks, and an owner map deals none";
            return Err(model::Error::invalid(
                None,
                message,
                "use `block` or `cyclic`",
            ));
        }
        distribution.array = array_name(&distribution.array, scops)?;
        request
            .distributions
            .retain(|earlier| earlier.array != distribution.array);
        request.distributions.push(distribution);
    }
    if let Some(grid) = &options.grid {
        request.grid = Some(parse(grid, None)?);
        request.ranks = None;
    }
    Ok(())
}

/// Puts the options' sizes in place of those in `sizes`.
pub fn override_sizes(
    sizes: &mut Vec<(String, i64)>,
    scops: &[&Scop],
    options: &Options,
) -> model::Result<()> {
    for (given_name, value) in &options.sizes {
        let parameters = scops.iter().flat_map(|scop| &scop.parameters);
        let name = model_name(given_name, "size", parameters)?;
        sizes.retain(|(earlier, _)| *earlier != name);
        sizes.push((name, *value));
    }
    Ok(())
}

/// The model's name for the array that the user calls `name`. Scalars do not count.
pub fn array_name(name: &str, scops: &[&Scop]) -> model::Result<String> {
    let arrays = scops
        .iter()
        .flat_map(|scop| &scop.arrays)
        .filter(|array| array.rank() > 0);
    model_name(name, "array", arrays.map(|array| &array.name))
}

/// The one of `names` that the user means by `name`. The model renames keywords and the names of
/// generated code, so the two may differ. `noun` says what the names are of.
fn model_name<'a>(
    name: &str,
    noun: &str,
    names: impl Iterator<Item = &'a String>,
) -> model::Result<String> {
    let names = names.unique().collect_vec();
    for spelling in [name.to_owned(), Names::default().fresh(name)] {
        if names.contains(&&spelling) {
            return Ok(spelling);
        }
    }
    let hint = if names.is_empty() {
        format!("it has no {noun}s")
    } else {
        format!("it has {}", names.iter().join(", "))
    };
    let message = format!("the file has no {noun} named `{name}`");
    Err(model::Error::invalid(None, message, hint))
}

/// Reads a grid or a distribution.
fn parse<T: FromStr<Err = String>>(text: &str, span: Option<Span>) -> model::Result<T> {
    text.parse().map_err(|message: String| {
        model::Error::invalid(span, message, "see docs/mpi.md for grids and distributions")
    })
}
