//! Places as arrays of numbers, and where the user keeps them.
//!
//! Each member of an array of structs is an array of its own, with the struct's size as its stride.

use itertools::Itertools;
use tilewright_c::{Address, Guard};
use tilewright_isl::{PwAff, Set, Space};
use tilewright_model::{
    Array, ArrayId, Binding, Error, Range, Result, Scop, Sharing, Storage, Stride,
};

use super::Extractor;
use crate::syntax::{Expr, Place, Step, subexpressions};

const HIGHEST_RANK: usize = 12;

fn follows_pointer(step: &Step) -> bool {
    matches!(
        step,
        Step::Follow
            | Step::Index {
                through_pointer: true,
                ..
            }
    )
}

fn first_index(place: &Place) -> usize {
    place
        .steps
        .iter()
        .position(|step| matches!(step, Step::Index { .. }))
        .unwrap_or(place.steps.len())
}

/// How many leading subscripts select a pointer, if the place has a shape that a layout can describe.
fn pointer_levels(place: &Place) -> Option<usize> {
    let indexed = &place.steps[first_index(place)..];
    let levels = indexed
        .iter()
        .skip(1)
        .take_while(|step| {
            matches!(
                step,
                Step::Index {
                    through_pointer: true,
                    ..
                }
            )
        })
        .count();
    let is_plain =
        |step: &Step| !follows_pointer(step) && (levels == 0 || matches!(step, Step::Index { .. }));
    indexed
        .iter()
        .skip(1 + levels)
        .all(is_plain)
        .then_some(levels)
}

impl Extractor {
    pub(super) fn array(&mut self, place: &Place, at: &Expr) -> Result<ArrayId> {
        let origin = place.origin();
        if let Some(known) = self.origins.iter().position(|known| *known == origin) {
            return Ok(ArrayId(known));
        }
        let variable = &self.variables[place.root.0];
        let is_behind_pointer = place.steps.iter().any(follows_pointer);
        let rank = place.indices().count() + self.flat.extra_dimensions(&origin);
        if pointer_levels(place).is_none() || variable.is_inside && is_behind_pointer {
            let hint = "use an array, a pointer to rows, or rows behind pointers as in `double **`";
            return Err(Error::unsupported(
                at.span,
                "this goes through a pointer that differs from element to element",
                hint,
            ));
        } else if rank > HIGHEST_RANK {
            return Err(Error::unsupported(
                at.span,
                format!("this array has more than {HIGHEST_RANK} dimensions"),
                "merge some",
            ));
        }
        let members = place.steps.iter().filter_map(|step| {
            if let Step::Member(name) = step {
                Some(name)
            } else {
                None
            }
        });
        self.arrays.push(Array {
            name: self
                .names
                .fresh(&[&variable.name].into_iter().chain(members).join("_")),
            element: at.ty,
            extents: vec![None; rank],
            storage: if variable.is_inside {
                Storage::Temporary
            } else {
                Storage::External
            },
            live_out: is_behind_pointer || variable.is_read_later,
            binding: None,
        });
        self.origins.push(origin);
        Ok(ArrayId(self.arrays.len() - 1))
    }

    pub(super) fn declare_extents(&mut self) -> Result<()> {
        let everywhere = Space::anonymous(0)?.universe()?;
        self.known.clear();
        for (id, origin) in self.origins.clone().into_iter().enumerate() {
            let sizes = self.variables[origin.root.0].sizes.clone();
            let declared_steps = origin
                .steps
                .iter()
                .take_while(|step| !matches!(step, Step::Member(_)))
                .count();
            let dimensions = origin
                .steps
                .iter()
                .enumerate()
                .filter_map(|(position, step)| match step {
                    Step::Index { length, .. } => Some((
                        *length,
                        sizes.get(position).filter(|_| position < declared_steps),
                    )),
                    _ => None,
                });
            let kept =
                origin.indices().count() - usize::from(self.flat.extra_dimensions(&origin) > 0);
            for (dimension, (length, size)) in dimensions.take(kept).enumerate() {
                let size = match (length, size) {
                    // A size of 1 or 0 is the old way to leave the size open.
                    (Some(length), _) => (length > 1)
                        .then(|| PwAff::constant(&everywhere.space()?, length))
                        .transpose()?,
                    (None, Some(Some(size))) => self.size(size, &everywhere)?,
                    _ => None,
                };
                self.arrays[id].extents[dimension] = size
                    .map(|size| Range::of_size(&size.of_params()?))
                    .transpose()?;
            }
        }
        Ok(())
    }

    /// A declared size, unless the model would have to assume something for it.
    fn size(&mut self, size: &Expr, everywhere: &Set) -> Result<Option<PwAff>> {
        let before = std::mem::take(&mut self.assumptions);
        let size = self.value(size, everywhere)?;
        let needed = std::mem::replace(&mut self.assumptions, before);
        let known = self
            .assumptions
            .iter()
            .try_fold(Space::unit()?.empty()?, |all, it| all.union(&it.broken))?;
        let is_free = needed.iter().try_fold(true, |is_free, it| {
            it.broken.is_subset(&known).map(|it| it && is_free)
        })?;
        Ok(size.filter(|_| is_free))
    }

    /// What a parameter is read from must not be overwritten either, so it joins the overlap test.
    pub(super) fn watch_parameters(&mut self) -> Result<()> {
        let parameters = self
            .parameters
            .iter()
            .map(|(expr, _)| expr.clone())
            .collect_vec();
        for leaf in parameters.iter().flat_map(subexpressions) {
            let Some(place) = leaf.leaf() else { continue };
            self.guard_pointers(place)?;
            if self.sharing(place) != Sharing::Never {
                let address = format!("&{}", place.to_c(&self.variables)?);
                let array = ArrayId(self.arrays.len());
                self.addresses.insert(
                    array,
                    Address {
                        base: address,
                        strides: Vec::new(),
                    },
                );
                let binding = Binding {
                    pointers: 0,
                    strides: Vec::new(),
                    object: self.object(place),
                    sharing: self.sharing(place),
                };
                let name = self
                    .names
                    .fresh(&format!("{}_source", self.variables[place.root.0].name));
                let element = leaf.ty;
                let extents = Vec::new();
                self.arrays.push(Array {
                    name,
                    element,
                    extents,
                    storage: Storage::External,
                    live_out: true,
                    binding: Some(binding),
                });
            }
        }
        Ok(())
    }

    /// The original may never follow a null pointer that our call would.
    fn guard_pointers(&mut self, place: &Place) -> Result<()> {
        for position in place.steps.iter().positions(|step| *step == Step::Follow) {
            self.guards.push(Guard::Holds(format!(
                "{} != 0",
                place.prefix(position).to_c(&self.variables)?
            )));
        }
        Ok(())
    }

    fn sharing(&self, place: &Place) -> Sharing {
        let variable = &self.variables[place.root.0];
        match place.steps.iter().rposition(follows_pointer) {
            None if variable.escapes => Sharing::Variable,
            None => Sharing::Never,
            // `p->x` and `p[i].x` are two objects to the model, so the first has to be tested.
            Some(0) if variable.is_restricted && place.steps[0] != Step::Follow => {
                Sharing::Restricted
            }
            Some(_) => Sharing::Pointer,
        }
    }

    /// Numbers the variable, or the block behind a pointer, that the place lies in.
    fn object(&mut self, place: &Place) -> usize {
        let object = place.origin().prefix(
            place
                .steps
                .iter()
                .rposition(follows_pointer)
                .map_or(0, |last| last + 1),
        );
        self.objects
            .iter()
            .position(|known| *known == object)
            .unwrap_or_else(|| {
                self.objects.push(object);
                self.objects.len() - 1
            })
    }

    pub(super) fn bind(&mut self, scop: &mut Scop) -> Result<()> {
        for (id, origin) in scop.array_ids().zip(self.origins.clone()) {
            let Some((_, access)) = scop
                .accesses_to(id)
                .next()
                .filter(|_| scop[id].storage == Storage::External)
            else {
                continue;
            };
            let span = access.span;
            let ty = scop[id].element.spelling();
            let sharing = self.sharing(&origin);
            let element = origin.to_c(&self.variables)?;
            self.guard_pointers(&origin)?;
            let pointers = pointer_levels(&origin).unwrap_or(0);
            let is_register = self.variables[origin.root.0].is_register;
            let address = if pointers > 0 {
                origin.prefix(first_index(&origin)).to_c(&self.variables)?
            } else if !is_register || sharing != Sharing::Never {
                format!("&{element}")
            } else if scop.is_written(id) && scop[id].live_out {
                return Err(Error::unsupported(
                    span,
                    "a `register` variable cannot be handed its final value",
                    "drop `register`",
                ));
            } else {
                format!("&({ty}){{{element}}}")
            };
            let strides = self.strides(&origin, pointers)?;
            let kind = |stride: &String| {
                if stride == "1" {
                    Stride::Unit
                } else {
                    Stride::Given
                }
            };
            let kinds = strides.iter().map(kind).collect();
            scop[id].binding = Some(Binding {
                pointers,
                strides: kinds,
                object: self.object(&origin),
                sharing,
            });
            let strides = strides.into_iter().filter(|stride| stride != "1").collect();
            self.addresses.insert(
                id,
                Address {
                    base: address,
                    strides,
                },
            );
        }
        Ok(())
    }

    fn strides(&mut self, origin: &Place, pointers: usize) -> Result<Vec<String>> {
        let mut strides = Vec::new();
        let element = origin.to_c(&self.variables)?;
        for position in origin
            .steps
            .iter()
            .positions(|step| matches!(step, Step::Index { .. }))
            .skip(pointers)
        {
            let part = origin.prefix(position + 1).to_c(&self.variables)?;
            if origin.steps[position..]
                .iter()
                .any(|step| matches!(step, Step::Member(_)))
            {
                // A packed struct is not a whole number of its members long.
                self.guards.push(Guard::Holds(format!(
                    "sizeof {part} % sizeof {element} == 0"
                )));
            }
            strides.push(if part == element {
                "1".to_owned()
            } else {
                format!("sizeof {part} / (sizeof {element})")
            });
        }
        if let Some(unit) = strides.pop() {
            let rows = self.flat.strides(origin, &self.variables)?;
            strides.extend(rows.into_iter().map(|row| {
                if unit == "1" {
                    row
                } else {
                    format!("{row} * (long)({unit})")
                }
            }));
            strides.push(unit);
        }
        Ok(strides)
    }
}
