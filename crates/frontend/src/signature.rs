//! How the functions of a file are called, for a caller that is not written in C.
//!
//! `void smooth(int n, const double A[n][n + 2], double *sum)` has a scalar `n`, a constant array
//! with the lengths `n` and `n + 2`, and an array whose one length is not declared.

use clang_sys::*;
use tilewright_isl::ast::{Expr, Operator};
use tilewright_model::{Error, Result, Source, Span, Type};

use crate::ast::{arithmetic, called_functions, parts_of};
use crate::clang::{Constant, Cursor};
use crate::parse::Parser;
use crate::preprocessing::Preprocessing;

/// A function that the file defines.
pub struct Function {
    pub name: String,
    pub span: Span,
    /// The names of the file's functions that it calls.
    pub callees: Vec<String>,
    /// The statements of its body, without the declarations that compute nothing.
    pub statements: Vec<Span>,
    /// The names of its own variables.
    pub locals: Vec<String>,
    /// An error if it takes or returns anything but numbers and arrays of numbers.
    pub signature: Result<Signature>,
}

pub struct Signature {
    pub parameters: Vec<Parameter>,
    /// `None` for `void`.
    pub result: Option<Type>,
}

pub struct Parameter {
    pub name: String,
    pub span: Span,
    pub element: Type,
    /// The length of each dimension, in terms of other parameters. A scalar has none, and only the
    /// first may be unknown.
    pub lengths: Vec<Option<Expr>>,
    /// Whether its elements are declared `const`.
    pub is_const: bool,
    /// Where the body names it.
    pub uses: Vec<Span>,
    /// Whether each use is `*name`, as for a result that is handed back through a pointer.
    pub is_one_number: bool,
    /// Whether its name stands for the caller's value throughout the body.
    pub is_fixed: bool,
}

/// The functions that the file itself defines, in its order.
pub fn functions(source: &Source, preprocessing: &Preprocessing) -> Result<Vec<Function>> {
    let (_, unit) = Parser::for_file(source, preprocessing)?;
    let mut functions = Vec::new();
    for cursor in unit.root().children() {
        let is_definition = cursor.is(CXCursor_FunctionDecl) && cursor.definition() == Some(cursor);
        if is_definition
            && cursor.is_in_main_file()
            && let Some(body) = cursor.children().pop()
        {
            functions.push(describe(cursor, body));
        }
    }
    Ok(functions)
}

fn describe(function: Cursor, body: Cursor) -> Function {
    let mut statements = body.children();
    statements.retain(|statement| computes_something(*statement));
    let mut locals = parts_of(&[body]);
    locals.retain(|part| part.is(CXCursor_VarDecl));
    let callees = called_functions(&[body]);
    Function {
        name: function.name(),
        span: function.span(),
        callees: callees.into_iter().map(Cursor::name).collect(),
        statements: statements.into_iter().map(Cursor::span).collect(),
        locals: locals.into_iter().map(Cursor::name).collect(),
        signature: signature(function, body),
    }
}

fn computes_something(statement: Cursor) -> bool {
    if statement.is(CXCursor_DeclStmt) {
        let mut variables = statement.children().into_iter();
        return variables.any(|variable| variable.initialiser().is_some());
    }
    !statement.is(CXCursor_NullStmt)
}

fn signature(function: Cursor, body: Cursor) -> Result<Signature> {
    let result = arithmetic(function.result_type());
    if result.is_none() && !function.result_type().is_void() {
        let message = format!("`{}` returns something that is no number", function.name());
        let hint = "have it write its result into an array that it is given";
        return Err(Error::unsupported(function.span(), message, hint));
    }
    let code = parts_of(&[body]);
    let mut parameters = Vec::new();
    for declaration in function.children() {
        if declaration.is(CXCursor_ParmDecl) {
            parameters.push(parameter(declaration, &code)?);
        }
    }
    Ok(Signature { parameters, result })
}

fn parameter<'a>(declaration: Cursor<'a>, code: &[Cursor<'a>]) -> Result<Parameter> {
    let name = declaration.name();
    let span = declaration.span();
    let refuse = |fault: &str| {
        let hint = "take numbers, and arrays whose sizes are other parameters, as in \
                    `int n, int m, double A[n][m]`";
        Error::unsupported(span, format!("`{name}` {fault}"), hint)
    };
    // A declaration lists the sizes that it spells out, innermost first.
    let mut spelled_out = declaration.operands();
    let mut lengths = Vec::new();
    let mut is_const = false;
    let mut ty = declaration.ty();
    while ty.is_array() || ty.is_pointer() {
        if ty.is_pointer() && !lengths.is_empty() {
            return Err(refuse("is a table of pointers, and no array in one piece"));
        }
        let spelled = match ty.written_kind() {
            CXType_ConstantArray | CXType_VariableArray => spelled_out.pop(),
            _ => None,
        };
        let length = match ty.length() {
            Some(constant) => Some(Expr::Integer(constant)),
            None => spelled.and_then(formula),
        };
        if length.is_none() && !lengths.is_empty() {
            return Err(refuse(
                "has rows whose length does not follow from the parameters",
            ));
        }
        lengths.push(length);
        is_const |= ty.is_array() && ty.is_const();
        ty = ty.element();
    }
    let Some(element) = arithmetic(ty) else {
        return Err(refuse("is neither a number nor an array of numbers"));
    };
    let is_use = |part: &&Cursor<'a>| {
        part.is(CXCursor_DeclRefExpr) && part.referenced() == Some(declaration)
    };
    let uses: Vec<Span> = code.iter().filter(is_use).map(|part| part.span()).collect();
    let followed = code.iter().filter(|part| dereferences(**part, declaration));
    let takes_address = code.iter().any(|part| {
        let operand = operand_of(*part, CXUnaryOperator_AddrOf);
        operand.is_some_and(|operand| dereferences(operand, declaration))
    });
    Ok(Parameter {
        is_one_number: !uses.is_empty() && followed.count() == uses.len() && !takes_address,
        name: name.clone(),
        span,
        element,
        lengths,
        is_const: is_const || ty.is_const(),
        uses,
        is_fixed: !code.iter().any(|part| may_rebind(*part, declaration)),
    })
}

/// Whether this part of a body assigns the parameter, takes its address or hides its name.
fn may_rebind<'a>(part: Cursor<'a>, parameter: Cursor<'a>) -> bool {
    if part.is(CXCursor_VarDecl) {
        return part.name() == parameter.name();
    }
    let target = operand_of(part, CXUnaryOperator_AddrOf).or(part.assigned());
    target.and_then(Cursor::named_variable) == Some(parameter)
}

/// Whether this part of a body is `*parameter`.
fn dereferences<'a>(part: Cursor<'a>, parameter: Cursor<'a>) -> bool {
    operand_of(part, CXUnaryOperator_Deref).and_then(Cursor::named_variable) == Some(parameter)
}

/// `x`, if the part applies this operator to `x`.
fn operand_of(part: Cursor, operator: CXUnaryOperatorKind) -> Option<Cursor> {
    if !part.is(CXCursor_UnaryOperator) || part.unary_operator() != operator {
        return None;
    }
    Some(part.operands().first()?.bare())
}

/// A declared size, if it is arithmetic on constants and integer parameters.
fn formula(size: Cursor) -> Option<Expr> {
    if let Some(Constant::Integer(value)) = size.evaluate() {
        return Some(Expr::Integer(value.try_into().ok()?));
    }
    let size = size.bare();
    let operands = size.operands();
    let operator = match size.kind() {
        CXCursor_DeclRefExpr => {
            let variable = size.referenced()?;
            let is_size = variable.is(CXCursor_ParmDecl) && arithmetic(variable.ty())?.is_integer();
            return is_size.then(|| Expr::Name(variable.name()));
        }
        // Only a cast to 64 bits keeps every size as it is.
        CXCursor_CStyleCastExpr if size.ty().size() == Some(8) => {
            return formula(*operands.last()?);
        }
        CXCursor_ConditionalOperator => Operator::Select,
        CXCursor_BinaryOperator => match size.binary_operator().as_str() {
            "+" => Operator::Add,
            "-" => Operator::Subtract,
            "*" => Operator::Multiply,
            "/" => Operator::Divide,
            "%" => Operator::Remainder,
            "<" => Operator::Less,
            "<=" => Operator::LessOrEqual,
            ">" => Operator::Greater,
            ">=" => Operator::GreaterOrEqual,
            _ => return None,
        },
        _ => return None,
    };
    let operands: Option<_> = operands.into_iter().map(formula).collect();
    Some(Expr::Apply(operator, operands?))
}
