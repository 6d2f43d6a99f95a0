//! `std::swap`, and the `swap` of containers.
//!
//! Two vectors trade only their pointers, just as two arrays do in C, and the loop around them is
//! read in `turns`. Their sizes would have to trade places too. So the site tests that those are
//! equal, and the same goes for the numbers in a class of the user's that holds a container:
//!
//! ```text
//! std::swap(now, next);        now.rows == next.rows, and now.values.size() == next.values.size()
//! ```

use tilewright_c::Guard;
use tilewright_extract::syntax::{Expr, Place, Stmt, first_change};
use tilewright_model::{Error, Result};

use super::containers::Container;
use crate::ast::classes::is_copied_by_members;
use crate::ast::{Call, arithmetic};
use crate::clang::{CType, Cursor, Standard};
use crate::read::held::Value;
use crate::read::{Reader, refuse};

/// Whether an object of the type leads to memory elsewhere.
fn has_pointers(ty: CType) -> bool {
    if ty.length().is_some() {
        return has_pointers(ty.element());
    }
    let is_container = ty.standard().is_some() && arithmetic(ty).is_none();
    ty.is_pointer()
        || is_container
        || (ty.is_record() && ty.fields().iter().any(|field| has_pointers(field.ty())))
}

impl<'a> Reader<'a> {
    /// Appends what the call does to `out`, if it is the library's `swap`. Returns whether it is.
    pub(in crate::read) fn swap(
        &mut self,
        cursor: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<bool> {
        let Some(call) = Call::to_library(cursor).filter(|call| call.function.name() == "swap")
        else {
            return Ok(false);
        };
        let [left, right] = call.operands()[..] else {
            return Ok(false);
        };
        let ty = right.ty();
        // `p->swap(w)` has a pointer on its left.
        let left = if left.ty().is_same(ty) {
            self.bound_place(left)?
        } else {
            self.object_place(left)?
        };
        let places = [left, self.bound_place(right)?];
        if has_pointers(ty) {
            self.is_rewritten = true;
            self.swap_pointers(places, ty, right, out)?;
        } else {
            self.swap_values(places, ty, cursor, out)?;
        }
        Ok(true)
    }

    fn swap_values(
        &mut self,
        [left, right]: [Place; 2],
        ty: CType<'a>,
        at: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        let spare = self.new_temporary("swapped".to_owned());
        let mut statements = Vec::new();
        self.copy_object(spare.clone(), left.clone(), ty, at, &mut statements)?;
        self.copy_object(left.clone(), right.clone(), ty, at, &mut statements)?;
        self.copy_object(right.clone(), spare, ty, at, &mut statements)?;
        if left
            .indices()
            .chain(right.indices())
            .any(|index| first_change(index, &statements).is_some())
        {
            return refuse(
                at,
                "this swap changes its own subscript",
                "hold the subscript in a variable",
            );
        }
        out.extend(statements);
        Ok(())
    }

    /// `mention` names one of the two, or declares it as a member.
    fn swap_pointers(
        &mut self,
        places: [Place; 2],
        ty: CType<'a>,
        mention: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        let [left, right] = places.clone();
        if left.is_indexed() || right.is_indexed() {
            let message = "this swaps rows or pointers that a subscript chooses";
            return refuse(mention, message, "swap their elements");
        }
        if ty.is_pointer() {
            let values = [
                self.pointer_in(right.clone(), mention)?,
                self.pointer_in(left.clone(), mention)?,
            ];
            for (holder, value) in places.into_iter().zip(values) {
                self.hold(holder, mention, Value::Known(value), ty.element(), out);
            }
            return Ok(());
        }
        if places
            .iter()
            .any(|place| self.variables[place.root.0].is_inside)
        {
            return self.swap_values(places, ty, mention, out);
        }
        if let Some(number) = arithmetic(ty) {
            return self.require_equal(places.map(|place| place.into_expr(number, mention.span())));
        }
        if ty.standard().is_some() && !ty.is(Standard::Array) {
            return self.swap_containers(places.map(|place| Container { place, ty, mention }), out);
        }
        if !ty.is_record() || ty.standard().is_some() || !is_copied_by_members(ty) {
            let message = format!(
                "to swap a `{}` runs code of its class, or moves an array",
                ty.spelling()
            );
            return refuse(mention, message, "swap the containers in it");
        }
        for field in ty.fields() {
            let members = [
                self.member(left.clone(), field, mention)?,
                self.member(right.clone(), field, mention)?,
            ];
            self.swap_pointers(members, field.ty(), field, out)
                .map_err(|error| match error {
                    Error::Unsupported(inner) => {
                        Error::unsupported(mention.span(), inner.message, inner.hint)
                    }
                    other => other,
                })?;
        }
        Ok(())
    }

    fn swap_containers(
        &mut self,
        [left, right]: [Container<'a>; 2],
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        if !left.ty.is(Standard::SmartPointer) {
            let sizes = [self.size(&left)?, self.size(&right)?];
            self.require_equal(sizes)?;
        }
        let values = [self.first_element(&right)?, self.first_element(&left)?];
        for (container, value) in [left, right].iter().zip(values) {
            self.point_at(container, value, out)?;
        }
        Ok(())
    }

    /// Has the site test that the two have the same bits.
    fn require_equal(&mut self, numbers: [Expr; 2]) -> Result<()> {
        let mut texts = Vec::new();
        for place in numbers.iter().filter_map(Expr::leaf) {
            self.guards
                .extend(place.guards_against_null(&self.variables)?);
            texts.push(place.to_c(&self.variables)?);
        }
        self.guards.push(Guard::Holds(format!(
            "tilewright_are_equal({})",
            texts.join(", ")
        )));
        self.cpp.equal_members.push(numbers);
        Ok(())
    }

    /// Puts one member in the place of all that are equal to it, so that the arrays which swap have
    /// rows of one length. Gives those members, which the statements must not change.
    pub(super) fn unify_equal_members(&self, statements: &mut [Stmt]) -> Result<Vec<Expr>> {
        let members = self.cpp.equal_members.concat();
        if let Some(change) = members
            .iter()
            .find_map(|member| first_change(member, statements))
        {
            let message = "this changes a member of an object that is swapped";
            return Err(Error::unsupported(
                change.span,
                message,
                "swap only the containers in it",
            ));
        }
        let mut pairs = self.cpp.equal_members.clone();
        while let Some([kept, dropped]) = pairs.pop() {
            for statement in statements.iter_mut() {
                statement.replace(&dropped, &kept);
            }
            for member in pairs
                .iter_mut()
                .flatten()
                .filter(|member| **member == dropped)
            {
                member.clone_from(&kept);
            }
        }
        Ok(members)
    }

    /// The swaps that give each container the elements of the second of its pair, as texts for the
    /// site. The pairs are of holders. `None` if they are no permutation.
    pub(in crate::read) fn swaps_at_site(
        &self,
        mut moves: Vec<(Place, Place)>,
    ) -> Option<Vec<(String, String)>> {
        let container = |holder: &Place| {
            holder
                .prefix(holder.steps.len() - 1)
                .to_c(&self.variables)
                .ok()
        };
        let mut swaps = Vec::new();
        while !moves.is_empty() {
            let (target, source) = moves.remove(0);
            if target == source {
                continue;
            }
            // The one that wanted the target's elements now finds them in the source.
            let (_, wanted) = moves.iter_mut().find(|(_, wanted)| *wanted == target)?;
            wanted.clone_from(&source);
            swaps.push((container(&target)?, container(&source)?));
        }
        Some(swaps)
    }
}
