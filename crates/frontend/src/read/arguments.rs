//! What the parameters of an inlined function stand for.
//!
//! A number, a pointer or a struct that the function does not change stands for itself, and any other
//! is copied first. A reference of C++ stands for the place that it is bound to.

use clang_sys::*;
use tilewright_extract::syntax::{Expr, Place, Stmt, converted, first_assignment, subexpressions};
use tilewright_model::{ExprKind, Result};

use super::cpp::{Bound, copied_object, number, require_plain};
use super::open_calls::{Argument, Given, OpenCall, only_returned, spelled_out};
use super::pointers::is_null_constant;
use super::{Reader, refuse};
use crate::ast::arithmetic;
use crate::ast::classes::is_copied_by_members;
use crate::ast::mentions::mentions;
use crate::clang::{CType, Cursor};

/// A larger argument is computed once, and not wherever the function names its parameter.
const LARGEST_REPEATED_ARGUMENT: usize = 40;

fn parameters_of(function: Cursor) -> Vec<Cursor> {
    if function.is_cpp() {
        return function.arguments();
    }
    let mut children = function.children();
    children.retain(|child| child.is(CXCursor_ParmDecl));
    children
}

/// Whether the function may change this parameter or variable of its own.
pub(super) fn is_changed(parameter: Cursor, function: Cursor) -> bool {
    if function.is_cpp() {
        let mut all = mentions(function).into_iter();
        return all.any(|mention| mention.variable == parameter && mention.may_change());
    }
    function.descendants().into_iter().any(|part| {
        let takes_address =
            part.is(CXCursor_UnaryOperator) && part.unary_operator() == CXUnaryOperator_AddrOf;
        let place = if takes_address {
            part.operands().pop()
        } else {
            part.assigned()
        };
        place.and_then(Cursor::containing_variable) == Some(parameter)
    })
}

/// Whether it costs little, and changes nothing, to evaluate the argument at each use.
fn may_be_repeated(argument: &Expr) -> bool {
    subexpressions(argument).len() <= LARGEST_REPEATED_ARGUMENT
        && first_assignment(argument).is_none()
}

fn reads_only_scalars(argument: &Expr) -> bool {
    argument.walk().all(|part| match &part.kind {
        ExprKind::Leaf(place) => !place.is_indexed(),
        ExprKind::Call(..) => false,
        _ => true,
    })
}

impl<'a> Reader<'a> {
    /// Evaluates the arguments into `open`. Those that are copied leave an assignment in `out`.
    pub(super) fn bind_arguments(
        &mut self,
        call: Cursor<'a>,
        values: Vec<Given<'a>>,
        open: &mut OpenCall<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        let parameters = parameters_of(open.function);
        if parameters.len() != values.len() {
            let hint = "give it one parameter for each argument";
            return refuse(call, "its arguments do not match its parameters", hint);
        }
        for (parameter, value) in parameters.into_iter().zip(values) {
            let ty = parameter.ty();
            let argument = match value {
                Given::Written(value)
                    if ty.is_record() && ty.declaration().is_closure()
                        || ty.is_reference() && ty.referent().declaration().is_closure() =>
                {
                    self.require_closure(value)?;
                    None
                }
                _ if ty.is_reference() => {
                    Some(self.reference_argument(call, parameter, value, open, out)?)
                }
                Given::Written(value) if parameter.is_address() => {
                    Some(self.pointer_argument(value, &mut open.given_types)?)
                }
                _ if arithmetic(ty).is_some() => {
                    self.number_argument(call, parameter, value, open, out)?
                }
                _ => self.struct_argument(call, parameter, value, open, out)?,
            };
            open.arguments
                .extend(argument.map(|argument| (parameter, argument)));
        }
        Ok(())
    }

    /// `None` if the parameter is a variable with a copy.
    fn number_argument(
        &mut self,
        call: Cursor<'a>,
        parameter: Cursor<'a>,
        value: Given<'a>,
        open: &OpenCall<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<Option<Argument>> {
        let mut argument = match value {
            Given::Written(value) => self.expression(value)?,
            other => number(other, call)?,
        };
        if let Some(ty) = arithmetic(parameter.ty().referent()) {
            argument = converted(argument, ty);
        }
        if !is_changed(parameter, open.function)
            && may_be_repeated(&argument)
            && (only_returned(open.function).is_some() || reads_only_scalars(&argument))
        {
            return Ok(Some(Argument::Number(spelled_out(argument))));
        }
        let copy = Place::variable(self.variable_of_call(parameter, open.number));
        let copy = copy.into_expr(argument.ty, call.span());
        out.push(Stmt::Expr(Expr::assign(copy, argument)));
        Ok(None)
    }

    fn struct_argument(
        &mut self,
        call: Cursor<'a>,
        parameter: Cursor<'a>,
        value: Given<'a>,
        open: &OpenCall<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<Option<Argument>> {
        let ty = parameter.ty();
        if call.is_cpp() {
            require_plain(ty, call)?;
        }
        let place = match value {
            Given::Written(value) => self.place(
                copied_object(value)
                    .filter(|_| is_copied_by_members(ty))
                    .unwrap_or(value),
            )?,
            other => {
                let copy = Place::variable(self.variable_of_call(parameter, open.number));
                self.store(copy, ty, other, call, out)?;
                return Ok(None);
            }
        };
        if !is_changed(parameter, open.function) && place.indices().all(may_be_repeated) {
            return Ok(Some(Argument::Struct(place)));
        }
        let copy = Place::variable(self.variable_of_call(parameter, open.number));
        self.copy_whole(copy, place, ty, call, out)?;
        Ok(None)
    }

    fn reference_argument(
        &mut self,
        call: Cursor<'a>,
        parameter: Cursor<'a>,
        value: Given<'a>,
        open: &OpenCall<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<Argument> {
        let ty = parameter.ty().referent();
        let bound = match &value {
            Given::Written(written) => self.binding(ty, *written),
            Given::Element(_, given) if given.is_same(ty) => Bound::Place,
            _ => Bound::Temporary,
        };
        match value {
            Given::Written(written) if bound == Bound::Place => {
                return Ok(Argument::Reference(self.bound_place(written)?));
            }
            Given::Element(place, _) if bound == Bound::Place => {
                return Ok(Argument::Reference(place));
            }
            _ => {}
        }
        // A copy of the chosen place would miss what the function does to that place.
        let only_reads = ty.is_const() && only_returned(open.function).is_some();
        if bound == Bound::Choice && !only_reads {
            let message = format!(
                "what its `{}` refers to is chosen at run time",
                parameter.name()
            );
            return refuse(call, message, "give the value to a variable first");
        }
        Ok(
            match self.number_argument(call, parameter, value, open, out)? {
                Some(argument) => argument,
                None => Argument::Reference(Place::variable(
                    self.variable_of_call(parameter, open.number),
                )),
            },
        )
    }

    fn pointer_argument(
        &mut self,
        value: Cursor<'a>,
        given_types: &mut Vec<CType<'a>>,
    ) -> Result<Argument> {
        if is_null_constant(value) || matches!(self.argument_for(value), Some(Argument::Null)) {
            return Ok(Argument::Null);
        }
        let (pointer, given) = self.typed_pointer(value)?;
        given_types.push(given);
        if pointer
            .indices()
            .any(|index| first_assignment(index).is_some())
        {
            let hint = "make the assignment a statement of its own";
            return refuse(value, "a pointer is computed with an assignment", hint);
        }
        Ok(Argument::Pointer(pointer))
    }

    /// Gives each pointer argument of the innermost call the type of its parameter. That has to
    /// wait for the other arguments, since they may be the lengths of its rows.
    pub(super) fn fit_pointer_arguments(&mut self) -> Result<()> {
        let Some(call) = self.open_calls.last() else {
            return Ok(());
        };
        let mut arguments = call.arguments.clone();
        let pointers = arguments
            .iter_mut()
            .filter_map(|(parameter, argument)| match argument {
                Argument::Pointer(pointer) => Some((*parameter, pointer)),
                _ => None,
            });
        for ((parameter, pointer), given) in pointers.zip(call.given_types.clone()) {
            *pointer = self.fitted(pointer.clone(), given, parameter)?;
        }
        if let Some(call) = self.open_calls.last_mut() {
            call.arguments = arguments;
        }
        Ok(())
    }
}
