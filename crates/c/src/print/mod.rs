//! The one printer. It alone knows precedence, line width, pragmas and the GPU dialects.
//!
//! Statements go one below the other, two spaces deeper inside each block. The kernels of OpenCL
//! and CUDA have the same text: words such as `TW_SHARED` are macros that each dialect defines.

mod expressions;

use std::ops::Range;

use itertools::Itertools;
use tilewright_model::ReductionOp;

use crate::expr::{Expr, Type};
use crate::item::{DeviceCode, DeviceLanguage, Function, FunctionKind, Item};
use crate::stmt::{Declaration, Execution, For, ReductionClause, Sharing, Stmt, Storage};
use expressions::{Doc, assigned, braces, comment, condition, declarator, enclosed, word};

pub use expressions::string_literal;

/// The columns of a line, as far as it can be broken.
pub const WIDTH: usize = 100;

/// The columns that a line has beside its indentation, however deep it lies.
const NARROWEST: usize = 60;

const UNLIMITED: usize = 1 << 40;

/// The text of a file's items.
pub fn items(items: &[Item]) -> String {
    let mut printer = Printer::new(WIDTH);
    printer.items(items);
    printer.text
}

/// A part of printed text that a reader may want to find.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Landmark {
    pub kind: LandmarkKind,
    /// Counted from 0.
    pub lines: Range<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LandmarkKind {
    Function {
        name: String,
        purpose: String,
    },
    /// The head of a `for`, and its body.
    Loop,
    /// An instance of the user's statement of this name.
    Instance(String),
}

/// The same text as [`items`] gives, with its landmarks. Inner ones come first.
pub fn items_with_landmarks(items: &[Item]) -> (String, Vec<Landmark>) {
    let mut printer = Printer::new(WIDTH);
    printer.items(items);
    (printer.text, printer.landmarks)
}

/// The text of some statements, each on one line however long it is.
pub fn statements(body: &[Stmt]) -> String {
    let mut printer = Printer::new(UNLIMITED);
    printer.statements(body);
    printer.text
}

/// The text of an expression, on one line.
pub fn expression(expr: &Expr) -> String {
    expressions::on_one_line(expr)
}

/// The same, safe as the operand of any operator.
pub fn operand(expr: &Expr) -> String {
    expressions::operand(expr).pretty(UNLIMITED).to_string()
}

/// The lines of `start` and then the expression, for a place `depth` blocks deep.
pub fn continuation(start: &str, expr: &Expr, depth: usize) -> String {
    let mut printer = Printer::new(WIDTH);
    printer.depth = depth;
    printer.line(word(start).append(expressions::operand(expr)));
    printer.text
}

struct Printer {
    text: String,
    depth: usize,
    width: usize,
    lines: usize,
    landmarks: Vec<Landmark>,
}

impl Printer {
    fn new(width: usize) -> Printer {
        Printer {
            text: String::new(),
            depth: 0,
            width,
            lines: 0,
            landmarks: Vec::new(),
        }
    }

    /// Notes the lines that `print` adds.
    fn landmark(&mut self, kind: LandmarkKind, print: impl FnOnce(&mut Printer)) {
        let first = self.lines;
        print(self);
        let lines = first..self.lines;
        self.landmarks.push(Landmark { kind, lines });
    }

    fn line(&mut self, doc: Doc) {
        let indentation = " ".repeat(2 * self.depth);
        let room = self.width.saturating_sub(indentation.len()).max(NARROWEST);
        for line in doc.pretty(room).to_string().lines() {
            self.text += &indentation;
            self.text += line;
            self.end_line();
        }
    }

    fn end_line(&mut self) {
        self.text.push('\n');
        self.lines += 1;
    }

    fn indented(&mut self, body: &[Stmt]) {
        self.depth += 1;
        self.statements(body);
        self.depth -= 1;
    }

    /// A body in a place that has braces already. One that is nothing but a block loses its own.
    fn in_braces(&mut self, body: &[Stmt]) {
        match body {
            [Stmt::Block(inner)] => self.indented(inner),
            [Stmt::Instance { statement, body }] => {
                let kind = LandmarkKind::Instance(statement.clone());
                self.landmark(kind, |printer| printer.in_braces(body));
            }
            _ => self.indented(body),
        }
    }

    fn block(&mut self, opening: Doc, body: &[Stmt]) {
        self.line(opening);
        self.indented(body);
        self.line(word("}"));
    }

    /// The head of a loop or an `if`, and its body: in braces unless that is one plain statement.
    fn governed(&mut self, head: Doc, body: &[Stmt]) {
        if is_one_plain_statement(body) {
            self.line(head);
            self.indented(body);
        } else {
            self.line(head.append(" {"));
            self.in_braces(body);
            self.line(word("}"));
        }
    }

    fn statements(&mut self, body: &[Stmt]) {
        for statement in body {
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Comment(text) => self.line(comment(text)),
            Stmt::Expr(_) | Stmt::Declare(_) => self.line(clause(statement).append(";")),
            Stmt::Block(body) => self.block(word("{"), body),
            Stmt::If {
                condition,
                then,
                otherwise,
            } => self.branch(condition, then, otherwise),
            Stmt::For(whole_loop) => {
                self.landmark(LandmarkKind::Loop, |printer| printer.for_loop(whole_loop))
            }
            Stmt::Continue => self.line(word("continue;")),
            Stmt::Return(None) => self.line(word("return;")),
            Stmt::Return(Some(value)) => {
                self.line(
                    word("return ")
                        .append(expressions::expression(value))
                        .append(";"),
                );
            }
            Stmt::Parallel { condition, body } => {
                let mut pragma = "#pragma omp parallel".to_owned();
                if let Some(condition) = condition {
                    pragma += &format!(" if ({})", expression(condition));
                }
                self.line(word(pragma));
                self.block(word("{"), body);
            }
            Stmt::Barrier => self.line(word("TW_BARRIER();")),
            Stmt::Instance { statement, body } => {
                let kind = LandmarkKind::Instance(statement.clone());
                self.landmark(kind, |printer| printer.statements(body));
            }
        }
    }

    fn branch(&mut self, test: &Expr, then: &[Stmt], otherwise: &[Stmt]) {
        let head = word("if (").append(condition(test)).append(")");
        if otherwise.is_empty() {
            return self.governed(head, then);
        }
        self.line(head.append(" {"));
        self.in_braces(then);
        self.line(word("} else {"));
        self.in_braces(otherwise);
        self.line(word("}"));
    }

    fn for_loop(&mut self, whole_loop: &For) {
        if let Some(pragma) = pragma(&whole_loop.execution) {
            self.line(word(pragma));
        }
        let test = condition(&whole_loop.condition).append(";");
        let step = expressions::expression(&whole_loop.step);
        let rest = Doc::line().append(test).group();
        let rest = rest.append(Doc::line().append(step).group());
        let head = word("for (")
            .append(clause(&whole_loop.start))
            .append(";")
            .append(rest.nest(5))
            .append(")");
        self.governed(head, &whole_loop.body);
    }

    fn items(&mut self, items: &[Item]) {
        for item in items {
            self.item(item);
            if !matches!(item, Item::Comment(_)) {
                self.end_line();
            }
        }
    }

    fn item(&mut self, item: &Item) {
        match item {
            Item::Comment(text) => self.line(comment(text)),
            Item::Variable(variable) => self.line(declaration(variable).append(";")),
            Item::Function(function) => self.function(function),
            Item::Prototype(function) => {
                self.purpose(function);
                self.line(signature(function).append(";"));
            }
            Item::Enum(constants) => {
                self.line(word("enum ").append(braces(constants, "")).append(";"));
            }
            Item::Struct(name, members) => {
                let members = members.iter().cloned().map(Stmt::from).collect_vec();
                self.line(word(format!("struct {name} {{")));
                self.indented(&members);
                self.line(word("};"));
            }
            Item::IfDefined(name, inner) => {
                self.line(word(format!("#ifdef {name}")));
                self.end_line();
                self.items(inner);
                self.line(word("#endif"));
            }
            Item::Device(device) => self.device_code(device),
        }
    }

    fn purpose(&mut self, function: &Function) {
        if !function.purpose.is_empty() {
            self.line(comment(&function.purpose));
        }
    }

    fn function(&mut self, function: &Function) {
        let kind = LandmarkKind::Function {
            name: function.name.clone(),
            purpose: function.purpose.clone(),
        };
        self.landmark(kind, |printer| {
            printer.purpose(function);
            printer.line(signature(function));
            printer.block(word("{"), &function.body);
        });
    }

    fn device_code(&mut self, device: &DeviceCode) {
        let name = &device.name;
        if device.language == DeviceLanguage::Cuda {
            return self.line(word(format!("extern const void *const {name}[];")));
        }
        // The quotes and the indentation take some of each line.
        let mut source = Printer::new(self.width - 6);
        source.items(
            &device
                .kernels
                .iter()
                .cloned()
                .map(Item::Function)
                .collect_vec(),
        );
        self.line(word(format!("static const char {name}[] =")));
        for Landmark { kind, lines } in source.landmarks {
            let lines = lines.start + self.lines..lines.end + self.lines;
            self.landmarks.push(Landmark { kind, lines });
        }
        for line in source.text.trim_end().split_inclusive('\n') {
            self.line(word(format!("  {}", string_literal(line))));
        }
        self.line(word("  \"\\n\";"));
    }
}

fn is_one_plain_statement(body: &[Stmt]) -> bool {
    match body {
        [Stmt::Instance { body, .. }] => is_one_plain_statement(body),
        [only] => matches!(
            only,
            Stmt::Expr(_) | Stmt::Continue | Stmt::Return(_) | Stmt::Barrier
        ),
        _ => false,
    }
}

/// A declaration or an expression, without its semicolon.
fn clause(statement: &Stmt) -> Doc {
    match statement {
        Stmt::Declare(variable) => declaration(variable),
        Stmt::Expr(expr) => expressions::expression(expr),
        _ => Doc::nil(),
    }
}

fn declaration(variable: &Declaration) -> Doc {
    let storage = match variable.storage {
        Storage::Automatic => "",
        Storage::MaybeUnused => "TW_PRIVATE ",
        Storage::Static => "static ",
        Storage::Extern => "extern ",
        Storage::Typedef => "typedef ",
        Storage::Shared => "TW_SHARED ",
    };
    let head = word(storage).append(word(declarator(&variable.ty, &variable.name)));
    match &variable.value {
        Some(value) => head.append(" =").append(assigned(value)),
        None => head,
    }
}

fn signature(function: &Function) -> Doc {
    let named = declarator(&function.result, &function.name);
    let head = match function.kind {
        FunctionKind::Public => named,
        FunctionKind::Static => format!("static {named}"),
        FunctionKind::Loops | FunctionKind::Inspector => format!("TW_LOOPS {named}"),
        FunctionKind::RegisterTile => format!("TW_KERNEL {named}"),
        FunctionKind::Constructor => format!("__attribute__((constructor(101))) static {named}"),
        FunctionKind::Kernel([x, y, z]) => format!("TW_ENTRY({x}, {y}, {z}) {}", function.name),
    };
    let mut parameters = function.parameters.iter().map(declaration).collect_vec();
    if parameters.is_empty() {
        parameters.push(word(declarator(&Type::Void, "")));
    }
    word(head).append(enclosed("(", parameters, ")"))
}

/// The line above a loop that makes it run as it should.
fn pragma(execution: &Execution) -> Option<String> {
    Some(match execution {
        Execution::InOrder | Execution::Claimed => return None,
        Execution::Unrolled(None) => "#pragma unroll".to_owned(),
        Execution::Unrolled(Some(count)) => format!("#pragma GCC unroll {count}"),
        Execution::Rolled => "#pragma unroll 1".to_owned(),
        Execution::Independent => "TW_INDEPENDENT".to_owned(),
        Execution::Lanes(reductions) => format!("#pragma omp simd{}", clauses(reductions)),
        Execution::Threads {
            sharing,
            reductions,
        } => {
            let schedule = match sharing {
                Sharing::Static => "schedule(static)",
                Sharing::StaticInLanes => "simd schedule(static)",
                Sharing::Guided => "schedule(guided)",
                Sharing::Dynamic => "schedule(dynamic)",
            };
            format!("#pragma omp for {schedule}{} nowait", clauses(reductions))
        }
    })
}

fn clauses(reductions: &[ReductionClause]) -> String {
    let clause = |reduction: &ReductionClause| {
        let symbol = match reduction.operator {
            ReductionOp::Sum => "+",
            ReductionOp::Product => "*",
            ReductionOp::Min => "min",
            ReductionOp::Max => "max",
            ReductionOp::BitAnd => "&",
            ReductionOp::BitOr => "|",
            ReductionOp::BitXor => "^",
        };
        format!(" reduction({symbol} : {})", reduction.variable)
    };
    reductions.iter().map(clause).join("")
}

#[cfg(test)]
mod tests {
    use tilewright_model::{self as model, BinaryOp};

    use super::*;
    use crate::{call, declare, name, text};

    #[test]
    fn parentheses_follow_the_shape_of_the_tree() {
        let a = || name("a");
        let cases = [
            ((a() + "b") * "c", "(a + b) * c"),
            (a() - (name("b") - "c"), "a - (b - c)"),
            (a() - "b" - "c", "a - b - c"),
            (-(-a()), "-(-a)"),
            (a().and(name("b")).or(name("c")), "(a && b) || c"),
            ((a() + 1).binary(BinaryOp::ShiftLeft, 2), "(a + 1) << 2"),
            ((!a()).equals(0), "(!a) == 0"),
            (a().cast(Type::CHAR.pointer()).at(1), "((char *)a)[1]"),
            (a().at(1).address(), "&a[1]"),
        ];
        for (expr, expected) in cases {
            assert_eq!(expression(&expr), expected);
        }
    }

    #[test]
    fn declarations_read_inside_out() {
        let double = || Type::Data(model::Type::Double);
        let rows = double().constant().pointer().constant();
        let cases = [
            (double().array_of(8).pointer(), "double (*x)[8]"),
            (double().array_of(8).array_of(2), "double x[2][8]"),
            (rows.restrict_pointer(), "const double *const *restrict x"),
        ];
        for (ty, expected) in cases {
            assert_eq!(declarator(&ty, "x"), expected);
        }
    }

    #[test]
    fn long_lines_break_and_keep_their_tokens() {
        let terms = (0..60).map(|number| name("row").at(name("column") + number));
        let sum = terms.reduce(|sum, term| sum + term).unwrap();
        let body = vec![name("total").assign(sum).into()];
        let flat = statements(&body);
        let parameters = vec![declare(Type::LONG, "column")];
        let wrapped =
            items(&[Function::new(FunctionKind::Static, "f", parameters, body).described("")]);
        assert!(wrapped.lines().count() > 10);
        assert!(wrapped.lines().all(|line| line.len() <= WIDTH), "{wrapped}");
        assert!(wrapped.split_whitespace().join(" ").contains(flat.trim()));
    }

    #[test]
    fn users_text_stays_text() {
        let body = [
            Stmt::Comment("a */ b /* c".to_owned()),
            call!("say", text("\"??/\\")).into(),
        ];
        assert_eq!(
            statements(&body),
            "/* a * / b / * c */\nsay(\"\\\"?\\?/\\\\\");\n"
        );
    }
}
