//! Where the user keeps each array: its address, its strides, and what else may reach it.
//!
//! The C compiler works the strides out. For `p[i].x` the site has
//!
//! ```text
//! base     &p[0].x
//! stride   sizeof p[0] / (sizeof p[0].x)
//! guard    sizeof p[0] % sizeof p[0].x == 0
//! ```

use itertools::Itertools;
use tilewright_c::{Address, Guard};
use tilewright_isl::{PwAff, Set, Space};
use tilewright_model::{
    Array, ArrayId, Binding, Error, Result, Scop, Sharing, Span, Storage, Stride, Type,
};

use super::Extractor;
use super::arrays::pointer_levels;
use crate::syntax::{Expr, Place, Step, subexpressions};

impl Extractor {
    /// What a parameter is read from must not be overwritten either. So each such place that a
    /// pointer may reach becomes a scalar, which the run-time tests for overlap like any array.
    pub(super) fn watch_parameters(&mut self, also_watched: &[Expr]) -> Result<()> {
        let values = self.parameters.iter().map(|parameter| &parameter.value);
        for value in values.chain(also_watched).cloned().collect_vec() {
            for part in subexpressions(&value) {
                let Some(place) = part.leaf() else {
                    continue;
                };
                self.guard_against_null(place)?;
                if place
                    .steps
                    .first()
                    .is_some_and(|step| step.is_index() && step.follows_pointer())
                    && !place.may_not_exist()
                {
                    let pointer = self.variables[place.root.0].to_c();
                    self.guards.push(Guard::Holds(format!("{pointer} != 0")));
                }
                if self.sharing(place) != Sharing::Never {
                    self.watch(place, part.ty)?;
                }
            }
        }
        Ok(())
    }

    fn watch(&mut self, place: &Place, ty: Type) -> Result<()> {
        let address = Address {
            base: format!("&{}", place.to_c(&self.variables)?),
            strides: Vec::new(),
            copied: None,
        };
        self.addresses.insert(ArrayId(self.arrays.len()), address);
        let binding = Binding {
            pointers: 0,
            strides: Vec::new(),
            object: self.object(place),
            sharing: self.sharing(place),
        };
        let variable = &self.variables[place.root.0];
        self.arrays.push(Array {
            name: self.names.fresh(&format!("{}_source", variable.name)),
            element: ty,
            extents: Vec::new(),
            storage: Storage::External,
            live_out: true,
            is_reduced_by_user: false,
            binding: Some(binding),
        });
        Ok(())
    }

    /// Gives a binding and an address to each of the user's arrays that is still accessed.
    pub(super) fn bind(&mut self, scop: &mut Scop) -> Result<()> {
        for (array, origin) in scop.array_ids().zip(self.origins.clone()) {
            if scop[array].storage != Storage::External {
                continue;
            }
            let Some((_, first_access)) = scop.accesses_to(array).next() else {
                continue;
            };
            self.guard_against_null(&origin)?;
            self.guard_optional_array(scop, array)?;
            let pointers = pointer_levels(&origin).unwrap_or(0);
            let base = self.base(scop, array, pointers, first_access.span)?;

            let mut kinds = Vec::new();
            let mut given = Vec::new();
            for stride in self.strides(&origin, pointers)? {
                match stride {
                    StrideText::Unit => kinds.push(Stride::Unit),
                    StrideText::Given(text) => {
                        kinds.push(Stride::Given);
                        given.push(text);
                    }
                }
            }
            scop[array].binding = Some(Binding {
                pointers,
                strides: kinds,
                object: self.object(&origin),
                sharing: self.sharing(&origin),
            });
            let mut copied = None;
            if pointers == 0 && self.has_no_address(&origin) {
                copied = Some(origin.to_c(&self.variables)?);
            }
            let address = Address {
                base,
                strides: given,
                copied,
            };
            self.addresses.insert(array, address);
        }
        Ok(())
    }

    /// The address of element 0, or of the outermost table of pointers.
    fn base(
        &self,
        scop: &Scop,
        array: ArrayId,
        pointers: usize,
        first_access: Span,
    ) -> Result<String> {
        let origin = &self.origins[array.0];
        if pointers > 0 {
            let steps_to_table = origin
                .steps
                .iter()
                .take_while(|step| !step.is_index())
                .count();
            return origin.prefix(steps_to_table).to_c(&self.variables);
        }
        let element = origin.to_c(&self.variables)?;
        if !self.has_no_address(origin) {
            return Ok(format!("&{element}"));
        }
        if scop.is_written(array) && scop[array].live_out {
            let message = "a `register` variable cannot be handed its final value";
            return Err(Error::unsupported(first_access, message, "drop `register`"));
        }
        // A copy has an address.
        Ok(format!(
            "&({}){{{element}}}",
            scop[array].element.spelling()
        ))
    }

    fn has_no_address(&self, place: &Place) -> bool {
        let is_in_register =
            self.variables[place.root.0].is_register && self.sharing(place) == Sharing::Never;
        is_in_register || place.is_computed()
    }

    /// The stride of each dimension after those that select `pointers`.
    fn strides(&mut self, origin: &Place, pointers: usize) -> Result<Vec<StrideText>> {
        let element = origin.to_c(&self.variables)?;
        let mut strides = Vec::new();
        for position in origin.steps.iter().positions(Step::is_index).skip(pointers) {
            let slice = origin.prefix(position + 1).to_c(&self.variables)?;
            if origin.steps[position..].iter().any(Step::is_member) {
                // A packed struct is not a whole number of its members long.
                self.guards.push(Guard::Holds(format!(
                    "sizeof {slice} % sizeof {element} == 0"
                )));
            }
            if slice == element {
                strides.push(StrideText::Unit);
            } else {
                strides.push(StrideText::Given(format!(
                    "sizeof {slice} / (sizeof {element})"
                )));
            }
        }
        // The rows of a flat array come in before its last dimension.
        if let Some(innermost) = strides.pop() {
            for row in self.shapes.strides(origin) {
                let mut text = row.to_c(&self.variables)?;
                if let StrideText::Given(spacing) = &innermost {
                    text = format!("{text} * (long)({spacing})");
                }
                strides.push(StrideText::Given(text));
            }
            strides.push(innermost);
        }
        Ok(strides)
    }

    /// Our call follows each pointer on the way to the place, where the original may never do so.
    fn guard_against_null(&mut self, place: &Place) -> Result<()> {
        self.guards
            .extend(place.guards_against_null(&self.variables)?);
        Ok(())
    }

    /// An array that the region tests for null may be copied to a rank or a device. So unless the
    /// model shows that a null one is never accessed, it must be there.
    fn guard_optional_array(&mut self, scop: &Scop, array: ArrayId) -> Result<()> {
        let variable = &self.variables[self.origins[array.0].root.0];
        let Some(flag) = variable.is_not_null else {
            return Ok(());
        };
        let mut when_null = Set::always()?;
        let test = Place::variable(flag).into_expr(Type::Int, Span::default());
        if let Some(parameter) = self.parameter_name(&test) {
            when_null = PwAff::parameter(&Space::unit()?, parameter)?.zero_set()?;
        }
        for (_, access) in scop.accesses_to(array) {
            if !access
                .relation
                .domain()?
                .intersect_params(&when_null)?
                .is_empty()?
            {
                self.guards
                    .push(Guard::Holds(format!("{} != 0", variable.to_c())));
            }
        }
        Ok(())
    }

    fn sharing(&self, place: &Place) -> Sharing {
        let variable = &self.variables[place.root.0];
        match place.steps.iter().rposition(Step::follows_pointer) {
            // No number that a region writes is the size of a container.
            _ if place.is_computed() => Sharing::Never,
            None if variable.escapes => Sharing::Variable,
            None => Sharing::Never,
            // `p->x` and `p[i].x` are two objects to the model, so the first has to be tested.
            Some(0) if variable.is_restricted && place.steps[0].is_index() => Sharing::Restricted,
            Some(_) => Sharing::Pointer,
        }
    }

    /// Numbers the variable, or the block behind a pointer, that the place lies in.
    fn object(&mut self, place: &Place) -> usize {
        let last_pointer = place.steps.iter().rposition(Step::follows_pointer);
        let object = place
            .origin()
            .prefix(last_pointer.map_or(0, |position| position + 1));
        if let Some(number) = self.objects.iter().position(|known| *known == object) {
            return number;
        }
        self.objects.push(object);
        self.objects.len() - 1
    }
}

/// The distance between neighbours along a dimension, in elements.
enum StrideText {
    Unit,
    /// The value of this C expression.
    Given(String),
}
