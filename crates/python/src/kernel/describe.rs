//! The [`Interface`] of a C function or of a kernel file.
//!
//! A declaration gives the lengths of an array, and the model says which elements the loops touch.
//! The model speaks of a region's own arrays and sizes. It counts for a parameter only where that
//! still has the caller's value at the region.

use itertools::Itertools;
use tilewright_c::Site;
use tilewright_formats::KernelFile;
use tilewright_frontend::signature::{self, Signature};
use tilewright_isl::ast::{Expr, Operator};
use tilewright_isl::{Dim, PwAff, Set};
use tilewright_model::{Access, ArrayId, Range, Refusal, Result, Scop};

use super::formula::{self, apply};
use super::interface::{Along, Array, Interface, Length, Parameter, Reach};

/// Beyond the constants in the bounds of any usual loop.
const LARGE_SIZE: i64 = 1 << 20;

/// A region that lies in the function itself.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub scop: &'a Scop,
    pub site: &'a Site,
    pub signature: &'a Signature,
}

/// The sizes first, and then the arrays. `defaults` are the values that some sizes have.
pub fn kernel_file(
    name: String,
    kernel: &KernelFile,
    defaults: &[(String, i64)],
) -> Result<Interface> {
    let scop = &kernel.scop;
    let mut parameters = Vec::new();
    for size in &scop.parameters {
        let default = defaults.iter().find(|(name, _)| name == size);
        parameters.push(Parameter {
            name: size.clone(),
            element: tilewright_model::Type::Long,
            array: None,
            default: default.map(|(_, value)| *value),
        });
    }
    for (id, contents) in scop.array_ids().zip(&kernel.program.contents) {
        let is_number = scop[id].rank() == 0 && !scop.is_written(id);
        let mut array = None;
        if !is_number {
            array = Some(Array {
                is_written: scop.is_written(id),
                ..box_around(&contents.elements)?
            });
        }
        parameters.push(Parameter {
            name: scop[id].name.clone(),
            element: scop[id].element,
            array,
            default: None,
        });
    }
    Ok(Interface {
        name,
        parameters,
        result: None,
        is_for_ranks: false,
    })
}

/// The array that holds a kernel file's elements.
fn box_around(elements: &Set) -> Result<Array> {
    let mut array = Array {
        dimensions: elements.rank()?,
        ..Array::default()
    };
    if array.dimensions == 0 {
        array.is_flat = true;
        array
            .lengths
            .push(declared(Along::Memory, Expr::Integer(1)));
    }
    for dimension in 0..array.dimensions {
        let along = Along::Dimension(dimension);
        let Range { first, last } = Range::of_coordinate(elements, dimension)?;
        let length = last.sub(&first)?.plus(1)?;
        let nowhere_less = PwAff::constant(&length.domain_space()?, 0)?;
        let exact = Expr::of_function(&length.union_max(&nowhere_less)?, &Set::always()?)?;
        array.lengths.push(declared(along, exact));
        // That is a `max` or a `?:`, which cannot be solved for a size.
        if let Some(formula) = at_large_sizes(&length)? {
            array.lengths.push(usual(along, formula));
        }
    }
    Ok(array)
}

/// Also returns a warning for each array whose length no call can check.
pub fn function(
    name: String,
    signature: &Signature,
    regions: &[Region],
) -> Result<(Interface, Vec<Refusal>)> {
    let mut parameters = Vec::new();
    let mut warnings = Vec::new();
    for parameter in &signature.parameters {
        let mut array = None;
        if let Some(first_length) = parameter.lengths.first() {
            let (described, is_covered) = array_parameter(parameter, regions)?;
            if first_length.is_none() && !is_covered {
                let name = &parameter.name;
                let message = format!("a call cannot check that `{name}` is long enough");
                let hint = format!("declare its size, as in `double {name}[n]`");
                warnings.push(Refusal::new(parameter.span, message, hint));
            }
            array = Some(described);
        }
        parameters.push(Parameter {
            name: parameter.name.clone(),
            element: parameter.element,
            array,
            default: None,
        });
    }
    let interface = Interface {
        name,
        parameters,
        result: signature.result,
        is_for_ranks: false,
    };
    Ok((interface, warnings))
}

/// Also returns whether its reaches cover all that the function does with it.
fn array_parameter(parameter: &signature::Parameter, regions: &[Region]) -> Result<(Array, bool)> {
    let is_in_a_region = |place| {
        regions
            .iter()
            .any(|region| region.site.span.contains(place))
    };
    let mut is_modelled = parameter.is_fixed && parameter.uses.iter().copied().all(is_in_a_region);
    let mut is_covered = true;
    let mut array = Array {
        dimensions: parameter.lengths.len(),
        ..Array::default()
    };
    for region in regions {
        let Some(id) = region.array_for(parameter) else {
            is_modelled &= !parameter
                .uses
                .iter()
                .any(|place| region.site.span.contains(*place));
            continue;
        };
        array.is_written |= region.scop.is_written(id);
        is_covered &= region.add_reaches(id, parameter, &mut array)?;
    }
    if !is_modelled {
        array.is_written |= !parameter.is_const;
        array.is_flat |= parameter.lengths == [None];
    }
    if parameter.is_one_number && parameter.lengths == [None] {
        array.is_flat = true;
        array.reaches = vec![Reach {
            along: Along::Memory,
            condition: Expr::Integer(1),
            first: Expr::Integer(0),
            last: Expr::Integer(0),
        }];
        return Ok((array, true));
    }
    for (dimension, length) in parameter.lengths.iter().enumerate() {
        let along = if array.is_flat {
            Along::Memory
        } else {
            Along::Dimension(dimension)
        };
        array
            .lengths
            .extend(length.clone().map(|length| declared(along, length)));
    }
    Ok((array, is_modelled && is_covered))
}

impl Region<'_> {
    /// The model's array that is this parameter.
    pub fn array_for(&self, parameter: &signature::Parameter) -> Option<ArrayId> {
        let first_element = format!(
            "&{}{}",
            parameter.name,
            "[0]".repeat(parameter.lengths.len())
        );
        let addresses = self.site.addresses.iter();
        let found = addresses.filter(|(_, address)| address.base == first_element);
        let (id, _) = found.exactly_one().ok()?;
        parameter.is_fixed.then_some(*id)
    }

    /// What the site's C text for a size or a stride stands for, if that is a parameter or a number.
    pub fn size_for(&self, text: &str) -> Option<Expr> {
        let text = text.trim_start_matches("(long)");
        if let Ok(number) = text.parse() {
            return Some(Expr::Integer(number));
        }
        if let Some((left, right)) = text.split_once(" * ") {
            return Some(apply(
                Operator::Multiply,
                self.size_for(left)?,
                self.size_for(right)?,
            ));
        }
        let mut parameters = self.signature.parameters.iter();
        let parameter = parameters.find(|parameter| parameter.name == text)?;
        parameter.is_fixed.then(|| Expr::Name(text.to_owned()))
    }

    /// A formula in the model's sizes as one in the function's parameters.
    fn in_parameters(&self, formula: &Expr) -> Option<Expr> {
        let value_of = |size: &str| {
            let position = self.scop.parameters.iter().position(|name| name == size)?;
            self.size_for(&self.site.parameters[position])
        };
        let is_known = formula::names(formula)
            .into_iter()
            .all(|name| value_of(name).is_some());
        is_known.then(|| formula.substitute(&value_of))
    }

    /// Adds what the region surely touches of an array. Returns whether it touches nothing else.
    fn add_reaches(
        &self,
        id: ArrayId,
        parameter: &signature::Parameter,
        array: &mut Array,
    ) -> Result<bool> {
        let accesses = self.scop.accesses_to(id).map(|(_, access)| access);
        let (sure, doubtful): (Vec<&Access>, Vec<&Access>) =
            accesses.partition(|access| access.is_affine() && !access.conditional);
        let mut touched = self.scop[id].space()?.empty()?;
        for access in &sure {
            touched = touched.union(&access.relation.range()?)?.coalesce()?;
        }
        let mut is_covered = true;
        for access in doubtful {
            is_covered &= access.relation.range()?.is_subset(&touched)?;
        }

        let rank = self.scop[id].rank();
        let mut reaches = Vec::new();
        if rank == parameter.lengths.len() {
            for dimension in 0..rank {
                reaches.push(self.reach(&touched, dimension)?);
            }
        } else if parameter.lengths.len() == 1 {
            // The model sees rows in a subscript such as `i * m + j`.
            array.is_flat = true;
            array.dimensions = rank;
            let strides = &self.site.addresses[&id].strides;
            let strides: Option<Vec<Expr>> =
                strides.iter().map(|text| self.size_for(text)).collect();
            let Some(strides) = strides.filter(|strides| strides.len() + 1 == rank) else {
                return Ok(false);
            };
            for piece in touched.pieces()? {
                reaches.push(self.reach_in_memory(&piece, &strides)?);
            }
            if let Some(row) = strides.last() {
                array
                    .lengths
                    .push(usual(Along::Dimension(rank - 1), row.clone()));
            }
        } else {
            return Ok(false);
        }
        if parameter.lengths[0].is_none() || array.is_flat {
            let length = self.usual_length(&touched)?;
            array
                .lengths
                .extend(length.map(|length| usual(Along::Dimension(0), length)));
        }
        is_covered &= reaches.iter().all(Option::is_some);
        array.reaches.extend(reaches.into_iter().flatten());
        Ok(is_covered)
    }

    /// The ends of some elements along a dimension. `None` if they depend on more than parameters.
    fn reach(&self, elements: &Set, dimension: usize) -> Result<Option<Reach>> {
        let exists = elements.params()?.compute_divs()?.coalesce()?;
        let mut formulas = [0, 0, 0].map(Expr::Integer);
        if !exists.is_empty()? {
            let context = exists.remove_divs()?.hull()?;
            let Range { first, last } = Range::of_coordinate(elements, dimension)?;
            formulas = [
                Expr::of_condition(&exists, &Set::always()?)?,
                Expr::of_function_on(&first, &exists, &context)?,
                Expr::of_function_on(&last, &exists, &context)?,
            ];
        }
        let [Some(condition), Some(first), Some(last)] =
            formulas.map(|formula| self.in_parameters(&formula))
        else {
            return Ok(None);
        };
        Ok(Some(Reach {
            along: Along::Dimension(dimension),
            condition,
            first,
            last,
        }))
    }

    /// The ends in memory of the box around some elements, whose last dimension is dense.
    fn reach_in_memory(&self, elements: &Set, strides: &[Expr]) -> Result<Option<Reach>> {
        let Some(mut whole) = self.reach(elements, strides.len())? else {
            return Ok(None);
        };
        whole.along = Along::Memory;
        for (dimension, stride) in strides.iter().enumerate() {
            let Some(Reach { first, last, .. }) = self.reach(elements, dimension)? else {
                return Ok(None);
            };
            // A stride may be negative.
            let ends = [first, last].map(|end| apply(Operator::Multiply, end, stride.clone()));
            let least = Expr::Apply(Operator::Min, ends.to_vec());
            let greatest = Expr::Apply(Operator::Max, ends.to_vec());
            whole.first = apply(Operator::Add, whole.first, least);
            whole.last = apply(Operator::Add, whole.last, greatest);
        }
        Ok(Some(whole))
    }

    /// `n`, if the first subscripts of the elements run from a constant to `n - 1`.
    fn usual_length(&self, elements: &Set) -> Result<Option<Expr>> {
        let Range { first, last } = Range::of_coordinate(elements, 0)?;
        match (at_large_sizes(&first)?, at_large_sizes(&last.plus(1)?)?) {
            (Some(Expr::Integer(_)), Some(length @ Expr::Name(_))) => {
                Ok(self.in_parameters(&length))
            }
            _ => Ok(None),
        }
    }
}

/// The formula that a function of the sizes has where all of them are large, if it is affine.
fn at_large_sizes(function: &PwAff) -> Result<Option<Expr>> {
    let space = function.domain_space()?;
    let mut large = function.domain()?;
    for position in 0..space.dim(Dim::Param)? {
        let name = space.dim_name(Dim::Param, position)?.unwrap_or_default();
        let excess = PwAff::parameter(&space, &name)?.plus(-LARGE_SIZE)?;
        large = large.intersect(&excess.non_negative_set()?)?;
    }
    if large.is_empty()? {
        return Ok(None);
    }
    let formula = Expr::of_function_on(function, &large, &large.remove_divs()?.hull()?)?;
    Ok(formula::is_affine(&formula).then_some(formula))
}

fn declared(along: Along, formula: Expr) -> Length {
    Length {
        along,
        formula,
        is_declared: true,
    }
}

fn usual(along: Along, formula: Expr) -> Length {
    Length {
        is_declared: false,
        ..declared(along, formula)
    }
}
