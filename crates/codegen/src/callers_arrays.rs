//! A second way into a kernel file's program: its computation on arrays that the caller has.
//!
//! ```c
//! static const char *tw_on_callers_arrays(const long *tw_size, void *const *tw_data);
//! ```
//!
//! `tw_data` has an address for each array of the file. That is the first element of a dense box
//! around the array's extent, in row-major order, as in the files of `--read`.

use tilewright_c::{
    self as c, Expr, Function, FunctionKind, Item, Stmt, Type, call, declare, name,
};
use tilewright_model::{BinaryOp, Result, WholeProgram};

use crate::layout::{described, descriptor, longs_parameter, with_sizes};
use crate::program::describe_arrays;
use crate::work::Work;

pub const ON_CALLERS_ARRAYS: &str = "tw_on_callers_arrays";

/// The function, which is to follow the text of [`whole_program`](crate::whole_program). The work
/// must be for one process.
pub fn on_callers_arrays(program: &WholeProgram, work: &Work) -> Result<Item> {
    let scop = work.scop();
    let refuse = |reason: &str| Stmt::Return(Some(c::text(reason)));
    let mut body = describe_arrays(scop, program, refuse)?;
    let release = Stmt::from(call!("tw_release", "tw_arrays", described(scop).count()));
    for array in described(scop) {
        let descriptor = descriptor(scop, array);
        if array.0 < program.contents.len() {
            body.extend(lay_out(
                &descriptor,
                scop[array].rank(),
                name("tw_data").at(array.0),
            ));
        } else {
            let is_allocated = call!("tw_allocate", descriptor.address());
            let give_up = vec![
                release.clone(),
                refuse("there is no memory for a temporary"),
            ];
            body.push(c::if_then(!is_allocated, give_up));
        }
    }
    body.extend([
        call!("tw_compute", "tw_size", "tw_arrays").into(),
        release,
        Stmt::Return(Some(Expr::from(0))),
    ]);

    let parameters = vec![
        longs_parameter("tw_size"),
        declare(Type::Void.pointer().constant().pointer(), "tw_data"),
    ];
    let body = with_sizes(scop, &[], body);
    let function = Function::new(FunctionKind::Static, ON_CALLERS_ARRAYS, parameters, body);
    let purpose = "Runs the kernel on the caller's arrays. Returns null, or else why it did not.";
    let text = Type::CHAR.constant().pointer();
    Ok(function.returning(text).described(purpose))
}

/// Sets the strides and the base of a descriptor whose used subscripts lie densely from `first` on.
fn lay_out(descriptor: &Expr, rank: usize, first: Expr) -> Vec<Stmt> {
    let field = |member: &str| descriptor.clone().member(member);
    let mut statements = vec![field("base").assign(first).into()];
    let mut stride = Expr::from(1);
    for dimension in (0..rank).rev() {
        let used = field("used").at(dimension);
        let own_stride = field("stride").at(dimension);
        statements.push(own_stride.clone().assign(stride).into());

        let length = call!("tw_length", used.clone());
        let skipped = used
            .member("first")
            .binary(BinaryOp::Multiply, own_stride.clone())
            .binary(BinaryOp::Multiply, field("bytes"));
        let bytes = field("base").cast(Type::CHAR.pointer());
        let move_base = field("base").assign(bytes.binary(BinaryOp::Subtract, skipped));
        statements.push(c::if_then(length.clone(), vec![move_base.into()]));
        stride = own_stride.binary(BinaryOp::Multiply, length);
    }
    statements
}
