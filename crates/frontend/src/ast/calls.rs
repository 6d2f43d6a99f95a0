//! The parts of a call in C++, which libclang lists differently for each way to write one.
//!
//! ```text
//!                function       object   arguments
//! f(a, b)        f                       a, b
//! grid.at(i)     at             grid     i
//! grid(i, j)     operator()     grid     i, j
//! a + b          operator+               a, b
//! Point(x, y)    Point                   x, y
//! ```

use clang_sys::*;

use crate::clang::Cursor;

pub struct Call<'a> {
    /// Its definition, if the file has one.
    pub function: Cursor<'a>,
    pub object: Object<'a>,
    pub arguments: Vec<Cursor<'a>>,
}

/// What a member function is called on.
#[derive(Clone, Copy)]
pub enum Object<'a> {
    None,
    /// The caller's own, without a word.
    This,
    /// The object, or a pointer to it.
    Written(Cursor<'a>),
}

impl<'a> Call<'a> {
    /// `None` if it is no call, or goes through a pointer.
    pub fn of(call: Cursor<'a>) -> Option<Self> {
        if !call.is(CXCursor_CallExpr) {
            return None;
        }
        let function = call.referenced().filter(|found| found.is_function())?;
        let mut arguments = call.arguments();
        let mut object = Object::None;
        if !function.is(CXCursor_Constructor) {
            let operands = call.operands();
            let mut callees = operands.iter().filter(|part| !arguments.contains(part));
            let callee = callees.next()?.bare();
            let is_method = !function.is(CXCursor_FunctionDecl) && !function.is_static_method();
            match (callee.kind(), callee.operands().pop()) {
                (CXCursor_DeclRefExpr, _) if is_method && !arguments.is_empty() => {
                    object = Object::Written(arguments.remove(0));
                }
                (CXCursor_DeclRefExpr, _) if !is_method => {}
                (CXCursor_MemberRefExpr, Some(written)) => object = Object::Written(written),
                (CXCursor_MemberRefExpr, None) if is_method => object = Object::This,
                (CXCursor_MemberRefExpr, None) => {}
                _ => return None,
            }
        }
        Some(Call {
            function,
            object,
            arguments,
        })
    }

    /// The same, for a function of the system's headers.
    pub fn to_library(call: Cursor<'a>) -> Option<Self> {
        if !call.is_cpp() {
            return None;
        }
        let call = Call::of(call)?;
        let is_global = call.function.enclosing_scopes().is_empty();
        (call.function.is_in_std() || (is_global && !call.function.is_users())).then_some(call)
    }

    /// The object, if it is written, and then the arguments. So `v.size()` and `std::size(v)` agree.
    pub fn operands(&self) -> Vec<Cursor<'a>> {
        match self.object {
            Object::Written(object) => [&[object][..], &self.arguments].concat(),
            _ => self.arguments.clone(),
        }
    }
}
