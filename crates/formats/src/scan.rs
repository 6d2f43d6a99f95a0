//! What loops can be generated from: instances, their order and a context.
//!
//! To *scan* a set is to visit each of its points with a loop nest. The set
//! `[N] -> { S[i] : 0 <= i < N }` is scanned by `for (int c0 = 0; c0 < N; c0 += 1) S(c0);`.

use std::ops::Range;

use tilewright_isl::loops::{Builder, Shapes};
use tilewright_isl::{self as isl, Object, Schedule, Set, Sparse, UnionMap};
use tilewright_model::{Error, Result, Span};

use crate::jscop::Jscop;
use crate::kernel::{self, KernelFile};
use crate::text::{Format, Text};
use crate::tree::read_tree;

pub struct Scan {
    pub order: Order,
    /// The parameter values for which the loops must be right.
    pub context: Set,
    pub span: Span,
}

pub enum Order {
    /// `{ instance -> time }`, and isl's options on the times.
    Map {
        schedule: UnionMap,
        options: UnionMap,
    },
    Tree(Schedule),
    /// A set or a schedule map that calls uninterpreted functions.
    Sparse(Sparse),
}

impl Order {
    /// The order of a schedule map, without options.
    pub fn map(schedule: UnionMap) -> Result<Order> {
        Ok(Order::Map {
            schedule,
            options: UnionMap::from_maps([])?,
        })
    }
}

/// The keys of a schedule tree that say more than its order does, each with words for the user.
const EXTRA_KEYS: [(&str, &str); 7] = [
    ("options", LOOP_OPTIONS),
    ("mark", "the marks"),
    ("context", "the context nodes"),
    ("guard", "the guards"),
    ("expansion", "the grouping of instances"),
    ("permutable", "which bands are permutable"),
    ("coincident", "which loops are coincident"),
];
const LOOP_OPTIONS: &str = "the options for the loops";

const OBJECTS_HINT: &str =
    "give a set or a schedule map, then optionally a context `[N] -> { : N > 0 }`, then options";

impl Scan {
    /// Reads a set, a schedule map, a schedule tree or a JSCoP file.
    pub fn read(text: &mut Text) -> Result<Scan> {
        let start = text.text.len() - text.text.trim_start().len();
        let span = text.span(start..start + 1);
        let (order, context) = match text.format() {
            Format::Notation => read_objects(text)?,
            Format::Tree => (Order::Tree(read_tree(text)?), Set::always()?),
            Format::Jscop => {
                let jscop = Jscop::read(text)?;
                (Order::map(jscop.schedule()?)?, jscop.context)
            }
            Format::Kernel | Format::OpenScop | Format::Other => {
                let message = "this is no set, schedule map, schedule tree or JSCoP file";
                let hint = "a set or a map starts with `{` or `[N] ->`, a tree with `domain:`, \
                            and JSCoP with `{ \"`";
                return Err(Error::invalid(span, message, hint));
            }
        };
        Ok(Scan {
            order,
            context,
            span,
        })
    }

    /// `{ instance -> time }`, with all times of one length.
    pub fn schedule(&self) -> Result<UnionMap> {
        let schedule = match &self.order {
            Order::Map { schedule, .. } => schedule.padded(),
            Order::Tree(tree) => flattened(tree),
            Order::Sparse(_) => {
                let message = "an order with uninterpreted functions can only be turned into loops";
                return Err(Error::unsupported(
                    self.span,
                    message,
                    "use `tilewright codegen`",
                ));
            }
        };
        schedule.map_err(|error| self.refusal("this is no order of instances", error))
    }

    /// The instances and their order, as a kernel without accesses.
    pub fn to_kernel(&self) -> Result<KernelFile> {
        let mut scop = kernel::empty_scop(self.span);
        let schedule = self.schedule()?;
        kernel::add_parameters(&mut scop, self.parameters()?);
        for domain in schedule.domain()?.sets()? {
            let statement = kernel::new_statement(&mut scop, &domain.coalesce()?, self.span)?;
            scop.statements.push(statement);
        }
        KernelFile::without_bodies(scop, &schedule, &self.context)
    }

    /// The loops, in isl's layout.
    pub fn to_c(&self, iterators: &[String], shapes: &Shapes) -> Result<String> {
        self.print_loops(iterators, shapes)
            .map_err(|error| self.refusal("there are no loops for this", error))
    }

    fn print_loops(&self, iterators: &[String], shapes: &Shapes) -> isl::Result<String> {
        let builder = Builder::new().context(&self.context).iterators(iterators);
        let loops = match &self.order {
            Order::Map { schedule, options } => {
                let options = shapes.options(schedule, options)?;
                builder.options(&options).scan_map(schedule)?
            }
            Order::Tree(tree) => builder.scan_tree(&tree.with_shapes(shapes)?)?,
            Order::Sparse(sparse) => sparse.loops(&self.context, iterators, shapes)?,
        };
        loops.to_c()
    }

    /// What the file has beside instances, their order and a context, in words.
    pub fn extras(&self) -> Result<Vec<String>> {
        let mut extras = Vec::new();
        match &self.order {
            Order::Map { options, .. } if !options.is_empty()? => {
                extras.push(LOOP_OPTIONS.to_owned());
            }
            Order::Tree(tree) => {
                let yaml = tree.to_yaml()?;
                for (key, words) in EXTRA_KEYS {
                    if yaml.lines().any(|line| line.trim_start().starts_with(key)) {
                        extras.push(words.to_owned());
                    }
                }
            }
            _ => {}
        }
        Ok(extras)
    }

    /// The names of the order's parameters, and then those of the context's.
    pub fn parameters(&self) -> Result<Vec<String>> {
        let space = match &self.order {
            Order::Map { schedule, .. } => schedule.space()?,
            Order::Tree(tree) => tree.instances()?.params()?.space()?,
            Order::Sparse(sparse) => sparse.possible()?.space()?,
        };
        let mut names = space.parameter_names()?;
        names.extend(self.context.space()?.parameter_names()?);
        Ok(names)
    }

    /// Blames the file for an error of isl's.
    fn refusal(&self, what: &str, error: isl::Error) -> Error {
        let hint = "each loop needs a lower bound and each instance a time, and only a short loop \
                    can be unrolled";
        match error {
            isl::Error::Budget => {
                Error::unsupported(self.span, format!("{what} within isl's budget"), hint)
            }
            isl::Error::Failed(why) => Error::invalid(self.span, format!("{what}: {why}"), hint),
            other => Error::invalid(self.span, format!("{what}: {other}"), hint),
        }
    }
}

/// A tree's order as `{ instance -> time }`.
fn flattened(tree: &Schedule) -> isl::Result<UnionMap> {
    let schedule = tree.to_map()?;
    let timed = schedule.domain()?;
    let at_root = tree.instances()?;
    // An expansion gives the map other statements than the root has.
    let expanded = timed.subtract(&at_root.universe()?)?;
    schedule
        .intersect_domain(&expanded.union(&at_root)?)?
        .padded()
}

/// The ranges of the sets and maps in the text, each up to its closing brace.
fn object_ranges(text: &Text) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut unfinished: Option<Range<usize>> = None;
    let mut depth = 0;
    let mut in_comment = false;
    for (offset, byte) in text.text.bytes().enumerate() {
        in_comment = byte == b'#' || (in_comment && byte != b'\n');
        let is_between_objects = byte == b';' && unfinished.is_none();
        if in_comment || byte.is_ascii_whitespace() || is_between_objects {
            continue;
        }
        let start = unfinished.map_or(offset, |range| range.start);
        unfinished = Some(start..offset + 1);
        match byte {
            b'{' => depth += 1,
            b'}' if depth > 1 => depth -= 1,
            b'}' => {
                ranges.extend(unfinished.take());
                depth = 0;
            }
            _ => {}
        }
    }
    ranges.extend(unfinished);
    ranges
}

/// Reads a set or a schedule map, then optionally a context, then optionally the options.
fn read_objects(text: &Text) -> Result<(Order, Set)> {
    let mut ranges = object_ranges(text).into_iter();
    let mut order = read_order(text, ranges.next().unwrap_or(0..0))?;
    let context = match ranges.next() {
        Some(range) => text.parse_context(&text.text[range.clone()], range.start)?,
        None => Set::always()?,
    };
    if let Some(range) = ranges.next() {
        let given: UnionMap = text.parse(&text.text[range.clone()], range.start)?;
        if let Order::Map { options, .. } = &mut order {
            *options = given;
        } else if !given.is_empty()? {
            let message = "an options map does not go with uninterpreted functions";
            return Err(text.invalid(range, message, "use --atomic, --separate or --unroll"));
        }
    }
    if let Some(range) = ranges.next() {
        return Err(text.invalid(range, "nothing may follow the options", OBJECTS_HINT));
    }
    Ok((order, context))
}

/// Reads a schedule map, or a set, whose points are their own times.
fn read_order(text: &Text, range: Range<usize>) -> Result<Order> {
    let notation = &text.text[range.clone()];
    if Sparse::occurs_in(notation) {
        return Ok(Order::Sparse(text.parse(notation, range.start)?));
    }
    let message = match text.parse(notation, range.start)? {
        Object::Map(schedule) => return Order::map(schedule),
        Object::Set(set) if has_tuples(&set)? => return Order::map(set.identity()?),
        Object::Set(_) => "this set has no tuples",
        Object::Polynomial(_) => "a polynomial has no loops",
    };
    Err(text.invalid(range, message, OBJECTS_HINT))
}

fn has_tuples(set: &isl::UnionSet) -> Result<bool> {
    match set.sets()?.first() {
        Some(first) => Ok(!first.space()?.is_params()?),
        None => Ok(true),
    }
}
