//! The sizes of a call, which follow from the shapes of its arrays.
//!
//! With `double A[n + 2][m]`, an array of the shape `(10, 5)` gives `n = 8` and `m = 5`. Each further
//! array must then have the shape that is declared for those sizes, and hold all elements that the
//! loops will touch.

use itertools::Itertools;
use tilewright_isl::ast::Expr;

use super::formula::{self, evaluate};
use super::interface::{Along, Array, Equation, Interface, Length};

/// For each parameter, its value if it is an integer that is known.
pub type Integers = Vec<Option<i128>>;

/// Why the arrays do not fit the kernel.
pub type Misfit = String;

pub struct Sizes<'a> {
    pub interface: &'a Interface,
    pub equations: &'a [Equation],
}

impl Sizes<'_> {
    /// The given integers with all others, at which the arrays of these shapes fit.
    pub fn for_shapes(
        &self,
        given: &[Option<i128>],
        shapes: &[&[usize]],
    ) -> Result<Integers, Misfit> {
        let mut integers = given.to_vec();
        while let Some((equation, size, length)) = self.next_equation(&integers, shapes) {
            let Some(value) = self.solve(equation, size, length, &integers) else {
                let wanted = self.length_of(equation).1;
                return Err(self.misfit(equation.array, shapes, wanted, "which no size makes it"));
            };
            integers[size] = Some(value);
        }
        self.take_defaults(&mut integers)?;
        for (position, array) in self.interface.arrays() {
            for length in &array.lengths {
                self.check_length(position, array, length, shapes, given, &integers)?;
            }
            self.check_reaches(position, array, shapes[position], &integers)?;
        }
        Ok(integers)
    }

    /// All integers that the blocks of `ranks` ranks may stand for, if `summed` has the sums of
    /// their shapes. A length of the whole array is such a sum, divided by the number of ranks that
    /// hold each subscript.
    pub fn candidates(
        &self,
        known: &[Option<i128>],
        summed: &[&[usize]],
        ranks: usize,
    ) -> Vec<Integers> {
        let Some((equation, size, sum)) = self.next_equation(known, summed) else {
            let mut integers = known.to_vec();
            return Vec::from_iter(self.take_defaults(&mut integers).ok().map(|()| integers));
        };
        let lengths = (1..=ranks)
            .filter(|copies| sum % copies == 0)
            .map(|copies| sum / copies);
        let mut candidates = Vec::new();
        for value in lengths
            .dedup()
            .filter_map(|length| self.solve(equation, size, length, known))
        {
            let mut integers = known.to_vec();
            integers[size] = Some(value);
            candidates.extend(self.candidates(&integers, summed, ranks));
        }
        candidates
    }

    /// Refuses sizes at which the loops leave an array whose whole shape is declared.
    pub fn check_declarations(&self, integers: &[Option<i128>]) -> Result<(), Misfit> {
        for (position, array) in self.interface.arrays() {
            let declared = array.lengths.iter().filter(|length| length.is_declared);
            let lengths =
                declared.map(|length| self.value(&length.formula, integers)?.try_into().ok());
            if let Some(shape) = lengths.collect::<Option<Vec<usize>>>()
                && shape.len() == if array.is_flat { 1 } else { array.dimensions }
            {
                self.check_reaches(position, array, &shape, integers)?;
            }
        }
        Ok(())
    }

    /// Gives each size that is still unknown its default.
    pub fn take_defaults(&self, integers: &mut [Option<i128>]) -> Result<(), Misfit> {
        for (parameter, integer) in self.interface.parameters.iter().zip(integers) {
            let is_integer = parameter.array.is_none() && parameter.element.is_integer();
            if is_integer && integer.is_none() {
                let name = &parameter.name;
                let unknown =
                    || format!("nothing tells the value of `{name}`; give it as `{name}=`");
                *integer = Some(parameter.default.ok_or_else(unknown)?.into());
            }
        }
        Ok(())
    }

    /// The first equation that gives another size, that size, and the length that was measured.
    fn next_equation(
        &self,
        integers: &[Option<i128>],
        shapes: &[&[usize]],
    ) -> Option<(&Equation, usize, usize)> {
        self.equations.iter().find_map(|equation| {
            let size = equation.only_unknown(|size| integers[size].is_some())?;
            let (array, length) = self.length_of(equation);
            Some((
                equation,
                size,
                array.measure(shapes[equation.array], length.along)?,
            ))
        })
    }

    /// The value of `size` at which the equation's formula is `length`.
    fn solve(
        &self,
        equation: &Equation,
        size: usize,
        length: usize,
        integers: &[Option<i128>],
    ) -> Option<i128> {
        let formula = &self.length_of(equation).1.formula;
        let at = |value: i128| {
            evaluate(formula, &|name| {
                let position = self.interface.position(name)?;
                if position == size {
                    Some(value)
                } else {
                    integers[position]
                }
            })
        };
        let constant = at(0)?;
        let (factor, rest) = (at(1)? - constant, length as i128 - constant);
        (rest.checked_rem(factor)? == 0).then(|| rest / factor)
    }

    fn length_of(&self, equation: &Equation) -> (&Array, &Length) {
        let array = self.interface.parameters[equation.array].array.as_ref();
        let array = array.expect("an equation belongs to an array");
        (array, &array.lengths[equation.length])
    }

    fn check_length(
        &self,
        position: usize,
        array: &Array,
        length: &Length,
        shapes: &[&[usize]],
        given: &[Option<i128>],
        integers: &[Option<i128>],
    ) -> Result<(), Misfit> {
        let Some(measured) = array.measure(shapes[position], length.along) else {
            return Ok(());
        };
        let wanted = self.value(&length.formula, integers);
        if wanted == Some(measured as i128) {
            return Ok(());
        }
        let is_open = self.value(&length.formula, given).is_none();
        let is_overruled = array
            .lengths
            .iter()
            .any(|other| other.is_declared && other.along == length.along);
        if !length.is_declared && (!is_open || is_overruled) {
            return Ok(());
        }
        let sizes = self.values_in(&[&length.formula], integers);
        let remark = match wanted {
            Some(_) if sizes.is_empty() => String::new(),
            Some(wanted) if matches!(length.formula, Expr::Name(_)) => format!("which is {wanted}"),
            Some(wanted) => format!("which is {wanted} at {sizes}"),
            None => format!("which has no value at {sizes}"),
        };
        Err(self.misfit(position, shapes, length, &remark))
    }

    fn check_reaches(
        &self,
        position: usize,
        array: &Array,
        shape: &[usize],
        integers: &[Option<i128>],
    ) -> Result<(), Misfit> {
        for reach in &array.reaches {
            // To the function, the one dimension of a flat array is all of its memory.
            let along = if array.is_flat {
                Along::Memory
            } else {
                reach.along
            };
            let Some(length) = array.measure(shape, along) else {
                continue;
            };
            if self.value(&reach.condition, integers) == Some(0) {
                continue;
            }
            for end in [&reach.first, &reach.last] {
                let subscript = self.value(end, integers).unwrap_or(i128::MAX);
                if (0..length as i128).contains(&subscript) {
                    continue;
                }
                let name = &self.interface.parameters[position].name;
                let sizes = self.values_in(&[&reach.condition, end], integers);
                let when = if sizes.is_empty() {
                    sizes
                } else {
                    format!("at {sizes} ")
                };
                let place = match along {
                    Along::Dimension(dimension) if shape.len() > 1 => {
                        format!(" along axis {dimension}")
                    }
                    _ => String::new(),
                };
                return Err(format!(
                    "{when}the kernel would touch index {subscript} of `{name}`{place}, which has the shape {}",
                    shape_text(shape)
                ));
            }
        }
        Ok(())
    }

    fn misfit(
        &self,
        position: usize,
        shapes: &[&[usize]],
        length: &Length,
        remark: &str,
    ) -> Misfit {
        let name = &self.interface.parameters[position].name;
        let what = match length.along {
            Along::Dimension(dimension) => format!("its length along axis {dimension}"),
            Along::Memory => "the number of its elements".to_owned(),
        };
        let (shape, wanted) = (shape_text(shapes[position]), formula::text(&length.formula));
        let comma = if remark.is_empty() { "" } else { ", " };
        format!("`{name}` has the shape {shape}, and {what} must be {wanted}{comma}{remark}")
    }

    fn value(&self, formula: &Expr, integers: &[Option<i128>]) -> Option<i128> {
        evaluate(formula, &|name| integers[self.interface.position(name)?])
    }

    /// As in `n = 8, m = 5`.
    fn values_in(&self, formulas: &[&Expr], integers: &[Option<i128>]) -> String {
        let names = formulas
            .iter()
            .flat_map(|formula| formula::names(formula))
            .unique();
        let mut values = names.filter_map(|name| {
            let value = integers[self.interface.position(name)?]?;
            Some(format!("{name} = {value}"))
        });
        values.join(", ")
    }
}

/// A shape as Python prints it.
pub fn shape_text(shape: &[usize]) -> String {
    match shape {
        [only] => format!("({only},)"),
        _ => format!("({})", shape.iter().join(", ")),
    }
}
