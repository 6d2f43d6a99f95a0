//! Pointers that change their type.
//!
//! A cast that only drops `const`, or goes through `void *` and back, changes nothing. One that
//! gives a flat array rows, or takes them away, makes a *view*: an array of the model that the site
//! names by that same cast.
//!
//! ```text
//! void sweep(int n, double A[n][n]);
//! sweep(n, (void *)a);                  A[i][j] is ((double (*)[n])a)[i][j]
//! ```

use clang_sys::*;
use tilewright_extract::syntax::{
    Expr, Place, Stmt, Variable, VariableId, first_change, integer, places, to_c,
};
use tilewright_model::{Error, Result, Span};

use super::pointers::{Pointer, without_pointer_casts};
use super::{Reader, refuse};
use crate::ast::arithmetic;
use crate::clang::{CType, Cursor};

/// An array of the user's, seen with other rows.
pub(super) struct View {
    /// The array, or the pointer to it.
    base: Place,
    /// The lengths of all dimensions but the first.
    lengths: Vec<Expr>,
    variable: VariableId,
    span: Span,
}

/// Whether both types lay their numbers out alike, lengths that are no constants aside.
pub(super) fn is_same_shape(given: CType, wanted: CType) -> bool {
    if given.is_array() && wanted.is_array() {
        let is_variable = wanted.kind() == CXType_VariableArray;
        let has_same_length = is_variable || given.length() == wanted.length();
        return has_same_length && is_same_shape(given.element(), wanted.element());
    }
    if given.is_pointer() && wanted.is_pointer() {
        return is_same_shape(given.element(), wanted.element());
    }
    if given.is_record() && wanted.is_record() {
        return given.declaration() == wanted.declaration();
    }
    arithmetic(given).is_some() && arithmetic(given) == arithmetic(wanted)
}

/// The type itself if it is an array, and then its rows, for as long as those are arrays.
pub(super) fn array_levels(ty: CType) -> Vec<CType> {
    let levels = std::iter::successors(Some(ty), |level| Some(level.element()));
    levels.take_while(|level| level.is_array()).collect()
}

/// What an array of any rank consists of. Any other type is its own.
pub(super) fn innermost(ty: CType) -> CType {
    array_levels(ty).pop().map_or(ty, CType::element)
}

impl<'a> Reader<'a> {
    /// The pointer under all casts in `value`, and the type that it points at.
    pub(super) fn typed_pointer(&mut self, value: Cursor<'a>) -> Result<(Pointer, CType<'a>)> {
        let source = without_pointer_casts(value);
        let pointer = self.pointer(source)?;
        let mut element = source.ty().element();
        if element.is_void()
            && let Some(used) = self.pointers.uses.last()
            && self.argument_for(source).is_none()
            && let Some(held) = self.pointers.find(&used.holder)
        {
            element = held.element;
        }
        Ok((pointer, element))
    }

    /// `value` in the type of `target`, which is a cast, or declares or names a pointer. Also gives
    /// the type that the result really points at.
    pub(super) fn converted_pointer(
        &mut self,
        value: Cursor<'a>,
        target: Cursor<'a>,
    ) -> Result<(Pointer, CType<'a>)> {
        let (pointer, given) = self.typed_pointer(value)?;
        let wanted = target.ty().element();
        // Without a conversion, C itself demands rows of the same length.
        let is_plain = without_pointer_casts(value) == value.bare()
            && !target.is(CXCursor_CStyleCastExpr)
            && is_same_shape(value.bare().ty().element(), wanted);
        if is_plain || wanted.is_void() {
            return Ok((pointer, given));
        }
        let declaration = target.named_variable().unwrap_or(target);
        Ok((self.fitted(pointer, given, declaration)?, wanted))
    }

    /// A pointer to elements of the type `given`, as one of the type that `declaration` has.
    pub(super) fn fitted(
        &mut self,
        pointer: Pointer,
        given: CType<'a>,
        declaration: Cursor<'a>,
    ) -> Result<Pointer> {
        let wanted = declaration.ty().element();
        let sizes = self.sizes(declaration);
        let mut has_same_rows =
            is_same_shape(given, wanted) || (given.is_void() && wanted.is_void());
        let mut lengths = Vec::new();
        let levels = std::iter::successors(Some(wanted), |level| Some(level.element()));
        for (level, row) in (1..).zip(levels.take_while(|row| row.is_array() || row.is_pointer())) {
            let constant = row
                .length()
                .map(|length| integer(length.into(), declaration.span()));
            let length = constant.or_else(|| sizes.get(level).cloned().flatten());
            if row.kind() == CXType_VariableArray {
                has_same_rows &=
                    length.is_some() && length == pointer.row_length(level, &self.variables);
            }
            lengths.push(length);
        }
        if has_same_rows {
            return Ok(pointer);
        }
        let number = arithmetic(innermost(wanted));
        if number.is_none() || (!given.is_void() && number != arithmetic(innermost(given))) {
            let hint = "convert it before the region";
            return refuse(declaration, "this pointer changes its type", hint);
        }
        let is_nameable =
            |place: &Place| !self.variables[place.root.0].is_inside && !place.is_indexed();
        let lengths: Option<Vec<Expr>> = lengths.into_iter().collect();
        match lengths {
            Some(lengths)
                if pointer.is_to_whole_array()
                    && is_nameable(&pointer.array)
                    && lengths.iter().flat_map(places).all(is_nameable) =>
            {
                self.view(pointer.array, lengths, declaration)
            }
            _ => {
                let message = "the rows of this pointer may have another length than its array's";
                refuse(declaration, message, "declare both with the same sizes")
            }
        }
    }

    /// A pointer to the start of the view with these rows. The view is added if it is new.
    fn view(
        &mut self,
        array: Place,
        lengths: Vec<Expr>,
        declaration: Cursor<'a>,
    ) -> Result<Pointer> {
        let viewed = self.views.iter().find(|view| view.variable == array.root);
        let base = viewed.map_or(array, |view| view.base.clone());
        let number = arithmetic(innermost(declaration.ty().element()));
        let mut rows = String::new();
        for length in &lengths {
            rows += &format!("[{}]", to_c(length, &self.variables)?);
        }
        let spelling = format!(
            "(({} (*){rows}){})",
            number.map_or("void", |number| number.spelling()),
            base.to_c(&self.variables)?
        );
        let mut known = self.views.iter().map(|view| view.variable);
        let variable = match known.find(|known| self.variables[known.0].to_c() == spelling) {
            Some(variable) => variable,
            None => {
                self.guards
                    .extend(base.guards_against_null(&self.variables)?);
                let sizes = lengths.iter().cloned().map(Some);
                let variable = Variable {
                    name: base.to_c(&self.variables)?,
                    spelling: Some(spelling),
                    sizes: [None].into_iter().chain(sizes).collect(),
                    ..Variable::default()
                };
                let variable = self.add_variable(None, variable);
                self.is_rewritten = true;
                self.views.push(View {
                    base,
                    lengths,
                    variable,
                    span: self.position_in_file(declaration),
                });
                variable
            }
        };
        Ok(Pointer::to_start_of(Place::variable(variable), true, None))
    }

    /// Refuses a region that writes an array which it sees in two ways, or changes a view's rows.
    /// Gives the lengths of all rows.
    pub(super) fn check_views(&self, statements: &[Stmt]) -> Result<Vec<Expr>> {
        let parts = statements.iter().flat_map(Stmt::subexpressions);
        let named: Vec<&Place> = parts.filter_map(Expr::leaf).collect();
        let written: Vec<&Place> = statements.iter().flat_map(Stmt::assigned_places).collect();
        let mut lengths = Vec::new();
        for view in &self.views {
            let is_seen_otherwise = |place: &&Place| {
                let is_twin =
                    |other: &View| other.variable == place.root && other.base == view.base;
                let is_in_base =
                    place.root == view.base.root && place.steps.starts_with(&view.base.steps);
                place.root != view.variable && (is_in_base || self.views.iter().any(is_twin))
            };
            let is_written = written
                .iter()
                .any(|place| place.root == view.variable || is_seen_otherwise(place));
            let changes_rows = |length| first_change(length, statements).is_some();
            if (is_written && named.iter().any(is_seen_otherwise))
                || view.lengths.iter().any(changes_rows)
            {
                let message = "this array is used with rows of different lengths";
                return Err(Error::unsupported(
                    view.span,
                    message,
                    "use one type for it",
                ));
            }
            lengths.extend(view.lengths.iter().cloned());
        }
        Ok(lengths)
    }
}
