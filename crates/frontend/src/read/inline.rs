//! Calls that are replaced by the body of their function.
//!
//! ```text
//! void scale(int n, double a, double *x) { for (int i = 0; i < n; i++) x[i] *= a; }
//!
//! scale(m, 2, A + k * m);        for (i = 0; i < m; i++) A[k * m + i] *= 2;
//! ```
//!
//! Each call gets its own copies of the function's variables. A number, a pointer or a struct
//! that the function does not change stands for itself, and any other is
//! copied first. A call inside an expression moves in front of its statement and leaves a variable
//! with its result behind, unless its function is one `return`.

use clang_sys::*;
use tilewright_extract::syntax::{
    Expr, Place, Stmt, Variable, VariableId, first_assignment, first_change, moved_to,
    subexpressions,
};
use tilewright_model::{Error, ExprKind, Result, Span};

use super::held::{Moment, Value};
use super::pointers::{Pointer, is_null_constant};
use super::{Reader, refuse};
use crate::ast::arithmetic;
use crate::clang::{CType, Cursor};

/// Functions that each call the next twice would double the code at every level.
const MOST_CALLS: usize = 500;
/// A larger argument is computed once, and not wherever the function names its parameter.
const LARGEST_REPEATED_ARGUMENT: usize = 40;

const SIDE_EFFECTS: &str = "it has side effects, and is part of a larger expression";

/// A call whose function is being read.
pub(super) struct OpenCall<'a> {
    pub function: Cursor<'a>,
    /// Where the call, or one that leads to it, stands in the file that is compiled.
    pub span: Span,
    /// Tells the copies of the function's variables apart.
    pub number: usize,
    /// Where `return` puts its value.
    pub result: Option<Place>,
    /// The parameters that have no variable of their own.
    pub arguments: Vec<(Cursor<'a>, Argument)>,
    /// The type that the caller's pointer points at, for each of those that is one.
    given_types: Vec<CType<'a>>,
}

/// What a parameter stands for.
#[derive(Clone)]
pub(super) enum Argument {
    Number(Expr),
    Struct(Place),
    Pointer(Pointer),
    Null,
}

/// What a call gives.
pub(super) enum Outcome {
    Nothing,
    /// The expression of a function that is one `return`.
    Value(Expr),
    Variable(Place),
}

fn parameters_of(function: Cursor) -> Vec<Cursor> {
    let mut children = function.children();
    children.retain(|child| child.is(CXCursor_ParmDecl));
    children
}

fn statements_of(function: Cursor) -> Vec<Cursor> {
    function
        .children()
        .pop()
        .map(Cursor::children)
        .unwrap_or_default()
}

/// `e`, if the function is `{ return e; }` for a number `e` and assigns nothing.
pub(super) fn only_returned_value(function: Cursor) -> Option<Cursor> {
    let [statement] = statements_of(function)[..] else {
        return None;
    };
    let assigns = statement
        .descendants()
        .iter()
        .any(|part| part.assigned().is_some());
    if !statement.is(CXCursor_ReturnStmt) || assigns {
        return None;
    }
    arithmetic(function.result_type())?;
    statement.operands().pop()
}

/// Whether the function may change this parameter or variable of its own.
pub(super) fn is_changed(parameter: Cursor, function: Cursor) -> bool {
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
    /// What the parameter stands for, if it is one of the innermost open call.
    pub(super) fn argument_for(&self, mention: Cursor<'a>) -> Option<&Argument> {
        let mention = mention.bare();
        if !mention.is(CXCursor_DeclRefExpr) {
            return None;
        }
        let declaration = mention.referenced()?;
        let arguments = &self.open_calls.last()?.arguments;
        let (_, argument) = arguments
            .iter()
            .find(|(parameter, _)| *parameter == declaration)?;
        Some(argument)
    }

    /// Reads the function in place of the call. A refusal points at the call.
    pub(super) fn inline(&mut self, call: Cursor<'a>, function: Cursor<'a>) -> Result<Outcome> {
        let open_calls = self.open_calls.len();
        let outcome = self.read_call(call, function);
        self.open_calls.truncate(open_calls);
        match outcome {
            Err(Error::Unsupported(inner)) => {
                let message = format!("`{}` cannot be inlined: {}", function.name(), inner.message);
                refuse(call, message, &inner.hint)
            }
            other => other,
        }
    }

    fn read_call(&mut self, call: Cursor<'a>, function: Cursor<'a>) -> Result<Outcome> {
        if self.open_calls.iter().any(|open| open.function == function) {
            return refuse(call, "it is recursive", "mark the loops inside it");
        }
        if self.call_count == MOST_CALLS {
            let message = format!("the region has more than {MOST_CALLS} calls");
            return refuse(call, message, "mark the loops inside the functions");
        }
        self.call_count += 1;
        let number = self.call_count;
        self.callees.require_inlinable(function)?;
        self.take_note_of(&[function]);
        self.directives
            .known
            .extend(self.callees.directives_of(function));

        let mut statements = Vec::new();
        let open_call = self.bind_arguments(call, function, number, &mut statements)?;
        self.open_calls.push(open_call);
        self.fit_pointer_arguments()?;
        let before_body = self.pointers.now();
        let outcome = match only_returned_value(function) {
            Some(value) if statements.is_empty() => {
                self.read_value(value, function, &mut statements)?
            }
            _ => self.read_body(function, &mut statements)?,
        };
        self.require_unchanged_arguments(call, &statements, before_body)?;
        let moves_callers_pointer = self.pointers.held.iter().any(|held| {
            held.assignment > before_body.assignments
                && (held.holder.is_behind_pointer()
                    || !self.is_private_to_call(held.holder.root, number))
        });
        if moves_callers_pointer && self.whole_call != Some(call) {
            return refuse(call, SIDE_EFFECTS, "make the call a statement of its own");
        }
        if !function.is_in_main_file() {
            // A position counts only in the file that is compiled.
            for statement in &mut statements {
                statement.move_to(call.span());
            }
        }
        self.put_before_statement(call, number, statements)?;
        if !self.inlined.contains(&function) {
            self.inlined.push(function);
        }
        Ok(match outcome {
            Outcome::Value(value) => Outcome::Value(moved_to(&value, call.span())),
            other => other,
        })
    }

    /// Evaluates the arguments. Those that are copied leave an assignment in `out`.
    fn bind_arguments(
        &mut self,
        call: Cursor<'a>,
        function: Cursor<'a>,
        number: usize,
        out: &mut Vec<Stmt>,
    ) -> Result<OpenCall<'a>> {
        let parameters = parameters_of(function);
        let values = &call.operands()[1..];
        if parameters.len() != values.len() {
            let hint = "give it one parameter for each argument";
            return refuse(call, "its arguments do not match its parameters", hint);
        }
        let is_one_value = only_returned_value(function).is_some();
        let mut arguments = Vec::new();
        let mut given_types = Vec::new();
        for (parameter, &value) in parameters.into_iter().zip(values) {
            let is_kept = !is_changed(parameter, function);
            if parameter.is_address() {
                arguments.push((parameter, self.pointer_argument(value, &mut given_types)?));
                continue;
            }
            let Some(ty) = arithmetic(parameter.ty()) else {
                let place = self.place(value)?;
                if is_kept && place.indices().all(may_be_repeated) {
                    arguments.push((parameter, Argument::Struct(place)));
                } else {
                    let copy = Place::variable(self.variable_of_call(parameter, number));
                    self.copy_whole(copy, place, parameter.ty(), call, out)?;
                }
                continue;
            };
            let mut argument = self.expression(value)?;
            if argument.ty != ty {
                argument = argument.cast(ty);
            }
            if is_kept
                && may_be_repeated(&argument)
                && (is_one_value || reads_only_scalars(&argument))
            {
                arguments.push((parameter, Argument::Number(argument)));
            } else {
                let copy = Place::variable(self.variable_of_call(parameter, number));
                out.push(Stmt::Expr(Expr::assign(
                    copy.into_expr(ty, call.span()),
                    argument,
                )));
            }
        }
        Ok(OpenCall {
            function,
            number,
            span: self.position_in_file(call),
            result: None,
            arguments,
            given_types,
        })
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
    fn fit_pointer_arguments(&mut self) -> Result<()> {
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

    /// The expression of a function that is one `return`. The calls inside it go to `out`.
    fn read_value(
        &mut self,
        value: Cursor<'a>,
        function: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<Outcome> {
        let mut returned = self.with_calls_first(out, |reader, _| reader.expression(value))?;
        if let Some(ty) = arithmetic(function.result_type()).filter(|ty| *ty != returned.ty) {
            returned = returned.cast(ty);
        }
        if out.is_empty() {
            return Ok(Outcome::Value(returned));
        }
        // It has to be computed now, since the caller's statement may change what it reads.
        let result = self.new_temporary(format!("{}_result", function.name()));
        let target = result.clone().into_expr(returned.ty, returned.span);
        out.push(Stmt::Expr(Expr::assign(target, returned)));
        Ok(Outcome::Variable(result))
    }

    fn read_body(&mut self, function: Cursor<'a>, out: &mut Vec<Stmt>) -> Result<Outcome> {
        let mut result = None;
        if function.result_type().kind() != CXType_Void {
            result = Some(self.new_temporary(format!("{}_result", function.name())));
        }
        let Some(open_call) = self.open_calls.last_mut() else {
            return Ok(Outcome::Nothing);
        };
        open_call.result.clone_from(&result);
        // A pointer that the function moves becomes one of its own variables.
        let is_moved = |(parameter, _): &mut (Cursor<'a>, Argument)| {
            parameter.is_address() && is_changed(*parameter, function)
        };
        let moved: Vec<_> = open_call.arguments.extract_if(.., is_moved).collect();
        for (parameter, argument) in moved {
            let value = match argument {
                Argument::Pointer(pointer) => Value::Known(pointer),
                _ => Value::Unknown,
            };
            let holder = Place::variable(self.variable(parameter));
            self.hold(holder, parameter, value, parameter.ty().element(), out);
        }
        out.extend(self.function_body(&statements_of(function))?);
        Ok(result.map_or(Outcome::Nothing, Outcome::Variable))
    }

    /// An argument that stands for itself is evaluated at each use, so `body` must not change it.
    fn require_unchanged_arguments(
        &self,
        call: Cursor<'a>,
        body: &[Stmt],
        start: Moment,
    ) -> Result<()> {
        let arguments = self.open_calls.last().map(|open| &open.arguments[..]);
        for (parameter, argument) in arguments.unwrap_or_default() {
            let changes = |read: &Expr| first_change(read, body).is_some();
            let is_changed = match argument {
                Argument::Number(value) => changes(value),
                Argument::Pointer(pointer) => pointer.indices().any(changes),
                Argument::Struct(place) => {
                    let held = self.pointers.held.iter();
                    let moved = held.filter(|held| held.assignment > start.assignments);
                    let assigned = body.iter().flat_map(Stmt::assigned_places);
                    let mut assigned = assigned.chain(moved.map(|held| &held.holder));
                    place.indices().any(changes) || assigned.any(|target| place.may_contain(target))
                }
                Argument::Null => false,
            };
            if is_changed {
                let message = format!(
                    "it changes what its `{}` is computed from",
                    parameter.name()
                );
                return refuse(call, message, "pass a copy");
            }
        }
        Ok(())
    }

    /// Has the statements of the call with this number run before the statement that makes it.
    pub(super) fn put_before_statement(
        &mut self,
        call: Cursor<'a>,
        number: usize,
        statements: Vec<Stmt>,
    ) -> Result<()> {
        if statements.is_empty() {
            return Ok(());
        }
        // C leaves the order of operands open, so it must not matter when the call runs.
        let is_own = |variable: VariableId| self.is_private_to_call(variable, number);
        let assigned = statements.iter().flat_map(Stmt::assigned_places);
        let has_side_effects = !assigned.map(|place| place.root).all(is_own);
        if has_side_effects && self.whole_call != Some(call) {
            return refuse(call, SIDE_EFFECTS, "make the call a statement of its own");
        }
        let Some(before) = &mut self.before_statement else {
            let hint = "call it in a statement before, and keep its result in a variable";
            return refuse(
                call,
                "it is called under a condition, or in a loop's header",
                hint,
            );
        };
        before.extend(statements);
        Ok(())
    }

    /// Runs `read`, which may append to `out`. The calls that it meets go in front of all that.
    pub(super) fn with_calls_first<T>(
        &mut self,
        out: &mut Vec<Stmt>,
        read: impl FnOnce(&mut Self, &mut Vec<Stmt>) -> Result<T>,
    ) -> Result<T> {
        let outer = self.before_statement.replace(Vec::new());
        let outer_call = self.whole_call.take();
        let before = self.pointers.now();
        let length_before = out.len();
        let mut own = Vec::new();
        let result = read(self, &mut own);
        let calls = std::mem::replace(&mut self.before_statement, outer);
        self.whole_call = outer_call;
        out.extend(calls.unwrap_or_default());
        out.extend(own);
        let result = result?;
        self.pointers.forget_moved(before, &out[length_before..])?;
        Ok(result)
    }

    /// Runs `read` on an operand that is not always evaluated, so that no call can move out of it.
    pub(super) fn in_place<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.before_statement.take();
        let result = read(self);
        self.before_statement = outer;
        result
    }

    /// A variable of our own, which no code of the user's can name.
    pub(super) fn new_temporary(&mut self, name: String) -> Place {
        Place::variable(self.add_variable(None, Variable::temporary(name)))
    }

    /// Where to point in a message about the code, which may stand in a header.
    pub(super) fn position_in_file(&self, code: Cursor<'a>) -> Span {
        match self.open_calls.last() {
            Some(call) if !code.is_in_main_file() => call.span,
            _ => code.span(),
        }
    }
}
