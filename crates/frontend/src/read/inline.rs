//! Calls that are replaced by the body of their function.
//!
//! ```text
//! void scale(int n, double a, double *x) { for (int i = 0; i < n; i++) x[i] *= a; }
//!
//! scale(m, 2, A + k * m);        for (i = 0; i < m; i++) A[k * m + i] *= 2;
//! ```
//!
//! Each call gets its own copies of the function's variables. `arguments` says what its parameters
//! stand for. A call inside an expression moves in front of its statement and leaves a variable
//! with its result behind, unless its function is one `return`.

use clang_sys::*;
use tilewright_extract::syntax::{
    Expr, Place, Stmt, Variable, VariableId, converted, first_assignment, first_change, moved_to,
};
use tilewright_model::{Error, Result, Span};

use super::arguments::is_changed;
use super::cpp::{Bound, refuse_call, require_plain};
use super::held::{Moment, Value};
use super::open_calls::{
    Argument, Given, OpenCall, Outcome, only_returned, spelled_out, statements_of,
};
use super::{Reader, refuse};
use crate::ast::{Call, Object, arithmetic};
use crate::clang::Cursor;

/// Functions that each call the next twice would double the code at every level.
const MOST_CALLS: usize = 500;
/// In C++ each subscript and each operator may be a call.
const MOST_CALLS_IN_CPP: usize = 4000;

const SIDE_EFFECTS: &str = "it has side effects, and is part of a larger expression";

impl<'a> Reader<'a> {
    /// What the parameter stands for, if it is one of an open call. A lambda may name those of
    /// the function around it.
    pub(super) fn argument_for(&self, mention: Cursor<'a>) -> Option<&Argument> {
        let mention = mention.bare();
        if !mention.is(CXCursor_DeclRefExpr) {
            return None;
        }
        let declaration = mention.referenced()?;
        let mut arguments = self.open_calls.iter().flat_map(|call| &call.arguments);
        let (_, argument) = arguments.find(|(parameter, _)| *parameter == declaration)?;
        Some(argument)
    }

    /// Reads the function in place of the call. A refusal points at the call.
    pub(super) fn inline(&mut self, call: Cursor<'a>, function: Cursor<'a>) -> Result<Outcome> {
        let mut values = call.operands().split_off(1);
        let mut object = None;
        if let Some(parts) = Call::of(call).filter(|_| call.is_cpp()) {
            if function.is_virtual() || function.is(CXCursor_Destructor) {
                return refuse_call(call);
            }
            values = parts.arguments;
            match parts.object {
                Object::Written(closure) if function.closure().is_some() => {
                    self.require_closure(closure)?
                }
                Object::Written(written) => object = Some(self.object_place(written)?),
                Object::This => object = Some(self.this_object(call)?),
                Object::None => {}
            }
        }
        self.inline_with(
            call,
            function,
            object,
            values.into_iter().map(Given::Written).collect(),
        )
    }

    pub(super) fn inline_constructor(
        &mut self,
        call: Cursor<'a>,
        function: Cursor<'a>,
        object: Place,
    ) -> Result<()> {
        let values = call.arguments().into_iter().map(Given::Written).collect();
        self.inline_with(call, function, Some(object), values)
            .map(drop)
    }

    /// `object` is that of a member function.
    pub(super) fn inline_with(
        &mut self,
        call: Cursor<'a>,
        function: Cursor<'a>,
        object: Option<Place>,
        values: Vec<Given<'a>>,
    ) -> Result<Outcome> {
        let open_calls = self.open_calls.len();
        let outcome = self.read_call(call, function, object, values);
        self.open_calls.truncate(open_calls);
        match outcome {
            Err(Error::Unsupported(inner)) => {
                let message = format!("`{}` cannot be inlined: {}", function.name(), inner.message);
                refuse(call, message, &inner.hint)
            }
            other => other,
        }
    }

    fn read_call(
        &mut self,
        call: Cursor<'a>,
        function: Cursor<'a>,
        object: Option<Place>,
        values: Vec<Given<'a>>,
    ) -> Result<Outcome> {
        if self.open_calls.iter().any(|open| open.function == function) {
            return refuse(call, "it is recursive", "mark the loops inside it");
        }
        let most_calls = if call.is_cpp() {
            MOST_CALLS_IN_CPP
        } else {
            MOST_CALLS
        };
        if self.call_count == most_calls {
            let message = format!("the region has more than {most_calls} calls");
            return refuse(call, message, "mark the loops inside the functions");
        }
        self.call_count += 1;
        let number = self.call_count;
        if !self.inlined.contains(&function) {
            self.callees.require_inlinable(function)?;
            self.take_note_of(&[function]);
            self.directives
                .known
                .extend(self.callees.directives_of(function));
        }
        let result = function.result_type();
        if call.is_cpp() {
            self.require_same_captures(function)?;
            if !result.is_void() {
                require_plain(result, call)?;
            }
        }
        if object
            .iter()
            .flat_map(Place::indices)
            .any(|index| first_assignment(index).is_some())
        {
            let hint = "make the assignment a statement of its own";
            return refuse(call, "its object is chosen with an assignment", hint);
        }

        let mut statements = Vec::new();
        let mut open_call = OpenCall {
            function,
            number,
            span: self.position_in_file(call),
            result: None,
            arguments: Vec::from_iter(object.map(|object| (function, Argument::Reference(object)))),
            given_types: Vec::new(),
        };
        self.bind_arguments(call, values, &mut open_call, &mut statements)?;
        self.open_calls.push(open_call);
        self.fit_pointer_arguments()?;
        let before_body = self.pointers.now();
        let outcome = match only_returned(function) {
            _ if call.is_cpp() && (result.is_reference() || result.is_pointer()) => {
                self.read_address(function, &mut statements)?
            }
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
            Outcome::Variable(place) => Outcome::Variable(place.moved_to(call.span())),
            Outcome::Pointer(pointer) => Outcome::Pointer(pointer.with_span(call.span())),
            Outcome::Nothing => Outcome::Nothing,
        })
    }

    /// What a function of C++ returns, if that is a reference or a pointer.
    fn read_address(&mut self, function: Cursor<'a>, out: &mut Vec<Stmt>) -> Result<Outcome> {
        let mut statements = statements_of(function);
        let last = statements.pop().filter(|last| last.is(CXCursor_ReturnStmt));
        let Some(value) = last.and_then(|last| last.operands().pop()) else {
            return refuse(
                function,
                "it does not end in its only `return`",
                "return a copy",
            );
        };
        self.make_moved_pointers_variables(function, out);
        out.extend(self.block(&statements)?);
        let result = function.result_type();
        if result.is_pointer() {
            let (pointer, _) =
                self.with_calls_first(out, |reader, _| reader.converted_pointer(value, value))?;
            return Ok(Outcome::Pointer(pointer));
        }
        if result.referent().is_const() && self.binding(result.referent(), value) != Bound::Place {
            return self.read_value(value, function, out);
        }
        let place = self.with_calls_first(out, |reader, _| reader.bound_place(value))?;
        Ok(Outcome::Variable(place))
    }

    /// The expression of a function that is one `return`. The calls inside it go to `out`.
    fn read_value(
        &mut self,
        value: Cursor<'a>,
        function: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<Outcome> {
        let mut returned = self.with_calls_first(out, |reader, _| reader.expression(value))?;
        if let Some(ty) = arithmetic(function.result_type().referent()) {
            returned = converted(returned, ty);
        }
        if out.is_empty() {
            return Ok(Outcome::Value(spelled_out(returned)));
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
        self.make_moved_pointers_variables(function, out);
        if function.is(CXCursor_Constructor) {
            self.initialise_members(function, out)?;
        }
        out.extend(self.function_body(&statements_of(function))?);
        Ok(result.map_or(Outcome::Nothing, Outcome::Variable))
    }

    /// A pointer argument that the function moves becomes one of its own variables.
    fn make_moved_pointers_variables(&mut self, function: Cursor<'a>, out: &mut Vec<Stmt>) {
        let Some(open_call) = self.open_calls.last_mut() else {
            return;
        };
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
                Argument::Reference(place) => place.indices().any(changes),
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
