//! The C through which Python calls a kernel. It follows the generated code in the same file, so
//! it can call a `static` function too.
//!
//! Every kernel is called in one way, with a slot for each parameter:
//!
//! ```c
//! const char *tilewright_call(const tilewright_slot *tilewright_in, ..)
//! {
//!   smooth(tilewright_in[0].tilewright_integer, tilewright_in[1].tilewright_address);
//!   return 0;
//! }
//! ```

use itertools::Itertools;
use tilewright_c::print;
use tilewright_codegen::ON_CALLERS_ARRAYS;
use tilewright_isl::ast::Expr;
use tilewright_model::Type;

use super::interface::Interface;

const DECLARATIONS: &str = include_str!("entry.h");
const FOR_RANKS: &str = include_str!("ranks.h");

/// One array that a library's function takes.
pub struct Block {
    /// The position of the parameter that gives it. `None` for a scalar of the function's own.
    pub parameter: Option<usize>,
    pub element: Type,
    /// Its number in the library.
    pub slot: usize,
    pub is_by_value: bool,
}

/// Calls the user's C function.
pub fn for_function(interface: &Interface) -> String {
    let mut arguments =
        (0..interface.parameters.len()).map(|position| argument(interface, position));
    let call = format!("{}({})", interface.name, arguments.join(", "));
    let statements = match interface.result {
        None => format!("{call};"),
        Some(result) if result.is_integer() => {
            format!("tilewright_out->tilewright_integer = {call};")
        }
        Some(_) => format!(
            "const double _Complex tilewright_result = {call};\n  \
             tilewright_out->tilewright_real = __real__ tilewright_result;\n  \
             tilewright_out->tilewright_imaginary = __imag__ tilewright_result;"
        ),
    };
    entry(&format!("{statements}\n  return 0;"))
}

/// Calls a kernel file's computation. The first `sizes` parameters are its sizes.
pub fn for_kernel_file(interface: &Interface, sizes: usize) -> String {
    let values = (0..sizes).map(|position| argument(interface, position));
    let addresses =
        (sizes..interface.parameters.len()).map(|position| address(interface, position));
    entry(&format!(
        "return {ON_CALLERS_ARRAYS}((const long[]){}, (void *const[]){});",
        list(values),
        list(addresses)
    ))
}

/// Calls the function `name` of `--emit library`, whose sizes are these formulas in the parameters.
pub fn for_library(interface: &Interface, name: &str, sizes: &[Expr], blocks: &[Block]) -> String {
    let slot_of = |size: &str| Some(Expr::Name(argument(interface, interface.position(size)?)));
    let mut values = sizes
        .iter()
        .map(|size| print::expression(&size.substitute(&slot_of).into()));
    let values = if sizes.is_empty() {
        "0".to_owned()
    } else {
        values.join(", ")
    };
    let leading =
        format!("MPI_Comm_f2c(tilewright_communicator), (struct {name}_sizes){{{values}}}");

    let mut arguments = vec![leading.clone()];
    let mut slots = vec![-1; interface.parameters.len()];
    for block in blocks {
        arguments.push(match block.parameter {
            Some(position) if block.is_by_value => argument(interface, position),
            Some(position) => address(interface, position),
            None if block.is_by_value => "0".to_owned(),
            None => format!("&({}){{0}}", block.element.spelling()),
        });
        if let Some(position) = block.parameter {
            slots[position] = block.slot as i64;
        }
    }
    let call = format!(
        "return tilewright_refusals[{name}({})];",
        arguments.join(", ")
    );
    format!(
        "{DECLARATIONS}{FOR_RANKS}{}
long tilewright_owned(const tilewright_slot *tilewright_in, int tilewright_communicator, int tilewright_parameter,
                      int tilewright_dimension, long *tilewright_subscripts)
{{
  const int tilewright_slots[] = {};
  return {name}_subscripts({leading}, tilewright_slots[tilewright_parameter], tilewright_dimension, tilewright_subscripts);
}}
",
        definition(&call),
        list(slots.iter().map(i64::to_string)),
    )
}

fn entry(statements: &str) -> String {
    format!("{DECLARATIONS}{}", definition(statements))
}

fn definition(statements: &str) -> String {
    format!(
        "
const char *tilewright_call(const tilewright_slot *tilewright_in, tilewright_slot *tilewright_out,
                            int tilewright_communicator, int tilewright_has_one_thread)
{{
  tilewright_limit_threads(tilewright_has_one_thread);
  {statements}
}}
"
    )
}

/// A parameter's number, or the address of its array.
fn argument(interface: &Interface, position: usize) -> String {
    let parameter = &interface.parameters[position];
    let field = |name: &str| format!("tilewright_in[{position}].tilewright_{name}");
    if parameter.array.is_some() {
        field("address")
    } else if parameter.element.is_integer() {
        field("integer")
    } else if parameter.element < Type::ComplexFloat {
        field("real")
    } else {
        format!(
            "__builtin_complex({}, {})",
            field("real"),
            field("imaginary")
        )
    }
}

/// The address of a parameter's array, or of a copy of its number.
fn address(interface: &Interface, position: usize) -> String {
    let parameter = &interface.parameters[position];
    let argument = argument(interface, position);
    match parameter.array {
        Some(_) => argument,
        None => format!("&({}){{{argument}}}", parameter.element.spelling()),
    }
}

/// An initializer. It ends in a zero, since C has no empty one.
fn list(values: impl Iterator<Item = String>) -> String {
    format!("{{{}}}", values.chain(["0".to_owned()]).join(", "))
}
