//! The memory that a piece of host code touches, and the user's functions that it calls.
//!
//! `total[k] = u[i] + helper(&x)` writes `total[k]`, reads `u[i]` and calls `helper`. A small
//! variable such as `x` does not count, since no array that small stays on the ranks.

use clang_sys::*;
use tilewright_c::Need;

use super::library::{Behaviour, behaviour};
use crate::ast::{arithmetic, library_function, users_callee};
use crate::clang::{CType, Cursor};

/// The bytes of the largest array that never stays on the ranks: the run-time's `TW_SMALL_ARRAY`.
const SMALL_BYTES: i64 = 64;

#[derive(Default)]
pub struct Effects<'a> {
    pub accesses: Vec<Access<'a>>,
    /// The calls of functions whose bodies are visible.
    pub calls: Vec<Cursor<'a>>,
    /// What it needs beside those.
    pub need: Need,
    /// Whether it calls `exit`.
    pub exits: bool,
}

/// Something that may touch an array.
pub struct Access<'a> {
    pub node: Cursor<'a>,
    pub kind: AccessKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AccessKind {
    Read,
    Write,
    /// The node names a library function that has a wrapper.
    Wrapped {
        writes: bool,
    },
}

impl Access<'_> {
    /// What the access needs if it gets no hook of its own.
    pub fn need(&self) -> Need {
        let is_integer = arithmetic(self.node.ty()).is_some_and(|ty| ty.is_integer());
        match self.kind {
            AccessKind::Write | AccessKind::Wrapped { writes: true } => Need::Everything,
            AccessKind::Read if is_integer && self.node.is(CXCursor_MemberRefExpr) => Need::Members,
            AccessKind::Read if is_integer => Need::Integers,
            AccessKind::Read | AccessKind::Wrapped { writes: false } => Need::AllValues,
        }
    }
}

/// Whether a variable or a literal of this type is large enough to hold an array that stays.
pub fn may_hold_array(ty: CType) -> bool {
    (ty.is_array() || ty.is_record()) && ty.size().is_none_or(|bytes| bytes > SMALL_BYTES)
}

/// Whether the place lies in a variable that holds no such array.
fn is_in_small_variable(place: Cursor) -> bool {
    let mut whole = place.bare();
    while whole.is(CXCursor_MemberRefExpr) || whole.is(CXCursor_ArraySubscriptExpr) {
        match whole.operands().first().map(|operand| operand.bare()) {
            Some(outer) if !outer.holds_pointer() => whole = outer,
            _ => return false,
        }
    }
    let is_value = whole.is(CXCursor_CallExpr) || whole.is(CXCursor_StringLiteral);
    is_value || (whole.is(CXCursor_DeclRefExpr) && !may_hold_array(whole.ty()))
}

fn is_unary(node: Cursor, operator: CXUnaryOperatorKind) -> bool {
    node.is(CXCursor_UnaryOperator) && node.unary_operator() == operator
}

fn is_place(node: Cursor) -> bool {
    matches!(
        node.kind(),
        CXCursor_ArraySubscriptExpr | CXCursor_MemberRefExpr | CXCursor_DeclRefExpr
    ) || is_unary(node, CXUnaryOperator_Deref)
}

impl<'a> Effects<'a> {
    /// The effects of some statements, declarations or expressions.
    pub fn of(code: &[Cursor<'a>]) -> Self {
        let mut effects = Effects::default();
        for node in code {
            effects.evaluate(*node);
        }
        effects
    }

    fn require(&mut self, need: Need) {
        self.need = self.need.max(need);
    }

    fn evaluate(&mut self, node: Cursor<'a>) {
        if let Some(target) = node.assigned() {
            self.access(target, AccessKind::Write);
            for value in &node.operands()[1..] {
                self.evaluate(*value);
            }
        } else if is_place(node) {
            self.access(node, AccessKind::Read);
        } else if is_unary(node, CXUnaryOperator_AddrOf) {
            self.locate(node.operands()[0].bare());
        } else if node.is(CXCursor_CallExpr) {
            self.call(node);
        } else if node.is(CXCursor_UnaryExpr) && node.evaluate().is_some() {
            // A constant `sizeof` does not evaluate its operand.
        } else if node.is(CXCursor_AsmStmt) || is_builtin_with_pointer(node) {
            self.require(Need::Everything);
        } else {
            self.evaluate_children(node);
        }
    }

    fn evaluate_children(&mut self, node: Cursor<'a>) {
        for child in node.children() {
            self.evaluate(child);
        }
    }

    /// Only the address of the place is computed.
    fn locate(&mut self, place: Cursor<'a>) {
        match place.operands()[..] {
            [whole] if place.is(CXCursor_MemberRefExpr) && !whole.is_address() => {
                self.locate(whole.bare())
            }
            _ if is_place(place) => self.evaluate_children(place),
            _ => self.evaluate(place),
        }
    }

    fn access(&mut self, place: Cursor<'a>, kind: AccessKind) {
        self.locate(place);
        let ty = place.ty();
        // Through a volatile or atomic variable the code may tell another thread to look.
        if ty.is_volatile() || ty.kind() == CXType_Atomic || !is_place(place) {
            return self.require(Need::Everything);
        }
        let holds_numbers =
            arithmetic(ty).is_some() || ty.is_record() || ty.kind() == CXType_Vector;
        if !holds_numbers || is_in_small_variable(place) {
            return;
        }
        let is_bit_field = place.referenced().is_some_and(Cursor::is_bit_field);
        if place.is(CXCursor_MemberRefExpr) && is_bit_field {
            return self.require(Need::Everything);
        }
        self.accesses.push(Access { node: place, kind });
    }

    fn call(&mut self, call: Cursor<'a>) {
        self.evaluate_children(call);
        if users_callee(call).is_some() {
            return self.calls.push(call);
        }
        let operands = call.operands();
        let callee = operands[0].bare();
        let is_systems = callee.referenced().is_some_and(|declared| {
            !declared.is_users() || declared.name().starts_with("__builtin_")
        });
        let known = library_function(call).and_then(|name| behaviour(&name));
        let Some(behaviour) = known else {
            return self.require(Need::Everything);
        };
        match behaviour {
            _ if !is_systems => self.require(Need::Everything),
            Behaviour::Exits => self.exits = true,
            Behaviour::Wrapped { writes } => self.accesses.push(Access {
                node: callee,
                kind: AccessKind::Wrapped { writes },
            }),
            Behaviour::ReadsText | Behaviour::Writes => {
                for argument in operands[1..]
                    .iter()
                    .filter(|argument| argument.is_address())
                {
                    self.hand_to_library(*argument, behaviour);
                }
            }
        }
    }

    /// The library gets this pointer.
    fn hand_to_library(&mut self, argument: Cursor<'a>, behaviour: Behaviour) {
        let pointer = argument.bare();
        let pointee = argument.ty().element();
        let is_text = matches!(pointee.kind(), CXType_Char_S | CXType_Char_U);
        let only_reads = is_text && (behaviour == Behaviour::ReadsText || pointee.is_const());
        let kind = if only_reads {
            AccessKind::Read
        } else {
            AccessKind::Write
        };

        let is_stream = pointee.spelling().ends_with("FILE");
        let is_null = pointer
            .descendants()
            .iter()
            .all(|part| part.is(CXCursor_IntegerLiteral) || part.is(CXCursor_CStyleCastExpr))
            && (pointer.is(CXCursor_IntegerLiteral) || pointer.is(CXCursor_CStyleCastExpr));
        if is_stream || is_null || pointer.is(CXCursor_StringLiteral) {
            return;
        }
        let mut object = None;
        if is_unary(pointer, CXUnaryOperator_AddrOf) {
            object = Some(pointer.operands()[0].bare());
        } else if pointer.ty().is_array() && !pointer.holds_pointer() {
            object = Some(pointer);
        }
        match object {
            Some(object) if is_in_small_variable(object) => {}
            Some(object) if object.is(CXCursor_DeclRefExpr) && object.ty().size().is_some() => {
                self.accesses.push(Access { node: object, kind })
            }
            _ if only_reads => self.require(Need::Integers),
            _ => self.require(Need::Everything),
        }
    }
}

/// Whether it is something like `__atomic_store_n(p, ..)`, for which libclang has no kind.
fn is_builtin_with_pointer(node: Cursor) -> bool {
    let is_conversion = node.wrapped().is_some();
    let takes_pointer = node
        .operands()
        .iter()
        .any(|operand| operand.is_address() && !operand.bare().is(CXCursor_StringLiteral));
    node.is(CXCursor_UnexposedExpr) && !is_conversion && node.operands().len() > 1 && takes_pointer
}
