//! What loops can be generated from: instances, their order and a context.

use std::ops::Range;

use tilewright_isl::loops::{Builder, Shapes};
use tilewright_isl::{self as isl, Object, Schedule, Set, Sparse, UnionMap};
use tilewright_model::{Error, Result, Span};

use crate::jscop::Jscop;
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
    Sparse(Sparse),
}

impl Order {
    pub fn map(schedule: UnionMap) -> Result<Order> {
        Ok(Order::Map {
            schedule,
            options: UnionMap::from_maps([])?,
        })
    }
}

impl Scan {
    /// Reads a set, a schedule map, a schedule tree or a JSCoP file.
    pub fn read(text: &mut Text) -> Result<Scan> {
        let start = text.text.len() - text.text.trim_start().len();
        let span = text.span(start..start + 1);
        let (order, context) = match text.format() {
            Format::Notation => notation(text)?,
            Format::Tree => (Order::Tree(read_tree(text)?), Set::always()?),
            Format::Jscop => Jscop::read(text)?.order()?,
            Format::Kernel | Format::Other => {
                let hint = "a set or a map starts with `{` or `[N] ->`, a tree with `domain:`, and JSCoP with `{ \"`";
                return Err(Error::invalid(
                    span,
                    "this is no set, schedule map, schedule tree or JSCoP file",
                    hint,
                ));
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
            Order::Tree(tree) => tree.to_map().and_then(|map| {
                // An expansion gives the map other instances than the root has.
                let all = map.domain()?;
                let root = tree.instances()?;
                map.intersect_domain(&all.subtract(&root.universe()?)?.union(&root)?)?
                    .padded()
            }),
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

    /// The loops, in isl's layout.
    pub fn to_c(&self, iterators: &[String], shapes: &Shapes) -> Result<String> {
        let generate = || {
            let builder = Builder::new().context(&self.context).iterators(iterators);
            let node = match &self.order {
                Order::Map { schedule, options } => builder
                    .options(&shapes.options(schedule, options)?)
                    .scan_map(schedule),
                Order::Tree(tree) => builder.scan_tree(&tree.with_shapes(shapes)?),
                Order::Sparse(sparse) => sparse.loops(&self.context, iterators, shapes),
            };
            node?.to_c()
        };
        generate().map_err(|error| self.refusal("there are no loops for this", error))
    }

    /// What it has beside instances, their order and a context.
    pub fn extras(&self) -> Result<Vec<String>> {
        let keys = [
            ("options", "the options for the loops"),
            ("mark", "the marks"),
            ("context", "the context nodes"),
            ("guard", "the guards"),
            ("expansion", "the grouping of instances"),
            ("permutable", "which bands are permutable"),
            ("coincident", "which loops are coincident"),
        ];
        Ok(match &self.order {
            Order::Map { options, .. } if !options.is_empty()? => vec![keys[0].1.to_owned()],
            Order::Tree(tree) => {
                let yaml = tree.to_yaml()?;
                let has = |key: &str| yaml.lines().any(|line| line.trim_start().starts_with(key));
                keys.iter()
                    .filter(|(key, _)| has(key))
                    .map(|(_, what)| (*what).to_owned())
                    .collect()
            }
            _ => Vec::new(),
        })
    }

    /// The names of the parameters.
    pub fn parameters(&self) -> Result<Vec<String>> {
        let own = match &self.order {
            Order::Map { schedule, .. } => schedule.space()?,
            Order::Tree(tree) => tree.instances()?.params()?.space()?,
            Order::Sparse(sparse) => sparse.possible()?.space()?,
        };
        Ok([
            own.parameter_names()?,
            self.context.space()?.parameter_names()?,
        ]
        .concat())
    }

    fn refusal(&self, what: &str, error: isl::Error) -> Error {
        let hint = "each loop needs a lower bound and each instance a time, and only a short loop can be unrolled";
        match error {
            isl::Error::Budget => {
                Error::unsupported(self.span, format!("{what} within isl's budget"), hint)
            }
            isl::Error::Failed(why) => Error::invalid(self.span, format!("{what}: {why}"), hint),
            other => Error::invalid(self.span, format!("{what}: {other}"), hint),
        }
    }
}

/// The ranges of the objects in the text, each up to its closing brace.
fn objects(text: &Text) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut start = None;
    let mut end = 0;
    let mut depth = 0;
    let mut is_comment = false;
    for (at, byte) in text.text.bytes().enumerate() {
        is_comment = byte == b'#' || (is_comment && byte != b'\n');
        if is_comment || byte.is_ascii_whitespace() || (byte == b';' && start.is_none()) {
            continue;
        }
        let first = *start.get_or_insert(at);
        (depth, end) = (
            depth + i32::from(byte == b'{') - i32::from(byte == b'}'),
            at + 1,
        );
        if byte == b'}' && depth <= 0 {
            found.push(first..end);
            (start, depth) = (None, 0);
        }
    }
    found.extend(start.map(|start| start..end));
    found
}

/// A set, or a schedule map, then optionally a context, then optionally the options.
fn notation(text: &Text) -> Result<(Order, Set)> {
    const HINT: &str = "give a set or a schedule map, then optionally a context `[N] -> { : N > 0 }`, then options";
    let mut objects = objects(text)
        .into_iter()
        .map(|range| (&text.text[range.clone()], range));
    let (first, range) = objects.next().unwrap_or(("", 0..0));
    let mut order = match Sparse::occurs_in(first) {
        true => Order::Sparse(text.parse(first, range.start)?),
        false => match text.parse(first, range.start)? {
            Object::Set(set) if !has_tuples(&set)? => {
                return Err(text.wrong(range, "this set has no tuples", HINT));
            }
            Object::Set(set) => Order::map(set.identity()?)?,
            Object::Map(schedule) => Order::map(schedule)?,
            Object::Polynomial(_) => {
                return Err(text.wrong(range, "a polynomial has no loops", HINT));
            }
        },
    };
    let context = match objects.next() {
        Some((context, range)) => parameter_set(text, context, range.start)?,
        None => Set::always()?,
    };
    if let Some((given, range)) = objects.next() {
        let given: UnionMap = text.parse(given, range.start)?;
        match &mut order {
            Order::Map { options, .. } => *options = given,
            _ if given.is_empty()? => {}
            _ => {
                let hint = "use --atomic, --separate or --unroll";
                return Err(text.wrong(
                    range,
                    "an options map does not go with uninterpreted functions",
                    hint,
                ));
            }
        }
    }
    objects.next().map_or(Ok((order, context)), |(_, range)| {
        Err(text.wrong(range, "nothing may follow the options", HINT))
    })
}

fn has_tuples(set: &isl::UnionSet) -> Result<bool> {
    Ok(set.sets()?.first().map_or(Ok(true), |set| {
        set.space()?.is_params().map(|is_params| !is_params)
    })?)
}

/// A condition on the parameters. Older files spell it with an empty tuple, as `{ [] }`.
pub(crate) fn parameter_set(text: &Text, notation: &str, start: usize) -> Result<Set> {
    let set: Set = text.parse(notation, start)?;
    if set.rank()? > 0 || (!set.space()?.is_params()? && set.name()?.is_some()) {
        let hint = "leave out the tuple, as in `[N] -> { : N > 0 }`";
        return Err(text.wrong(
            start..start + notation.len(),
            "a context may only constrain parameters",
            hint,
        ));
    }
    Ok(set.params()?)
}
