//! The one loop printer: a schedule tree as C.

use itertools::Itertools;
use tilewright_isl::ast::{Expr, Node};
use tilewright_isl::{LoopShape, Set};
use tilewright_model::{Leaf, Loop, Mode, Range, ReductionOp, Result, Role, Scop, StatementId, Tree};

use crate::code::Code;
use crate::layout::Layouts;
use crate::{body, fold, index};

/// Prints the instance of a leaf that has these coordinates.
pub type PrintLeaf<'a> = dyn FnMut(&Leaf, &[Expr], &mut Code) -> Result<()> + 'a;

/// Loops that scan a tree.
#[derive(Clone, Copy)]
pub struct Scan<'a> {
    /// Without a program the loops run in order, whatever their mode.
    pub program: Option<(&'a Scop, &'a Layouts<'a>)>,
    pub has_openmp: bool,
    /// How many of each statement's own loops are around the scanned tree.
    pub outer_depth: usize,
    /// The number of the first counter that is free.
    pub first_counter: usize,
    /// Says in comments, not pragmas, how loops run.
    pub is_sketch: bool,
}

struct Walk<'a, 'b> {
    scan: &'a Scan<'a>,
    paths: Vec<tilewright_model::Path<'a>>,
    counters: Vec<String>,
    print: &'a mut PrintLeaf<'b>,
}

pub fn counter(depth: usize) -> String {
    format!("c{depth}")
}

impl Scan<'_> {
    pub const PLAIN: Scan<'static> =
        Scan { program: None, has_openmp: false, outer_depth: 0, first_counter: 0, is_sketch: false };

    /// Prints loops that are right for the parameter values in `context`.
    pub fn print(&self, tree: &Tree, context: &Set, print: &mut PrintLeaf, code: &mut Code) -> Result<()> {
        let (outline, folded) = fold::fold(tree, &|depth| counter(self.first_counter + depth))?;
        let unfold = &mut |leaf: &Leaf, coordinates: &[Expr], code: &mut Code| {
            let Some(inner) = fold::number(leaf).map(|number| &folded[number]) else {
                return print(leaf, coordinates, code);
            };
            let scan = Scan {
                outer_depth: self.outer_depth + inner.point_loops,
                first_counter: self.first_counter + inner.names.len(),
                ..*self
            };
            let body = Code::build(|body| scan.print(&inner.body, &context.intersect(&inner.context)?, print, body))?;
            bind(&inner.names, coordinates, &body, code);
            Ok(())
        };
        self.print_flat(&outline, context, unfold, code)
    }

    /// The same for a tree without tiles or marks.
    pub fn print_flat(&self, tree: &Tree, context: &Set, print: &mut PrintLeaf, code: &mut Code) -> Result<()> {
        let shape =
            |around: &Loop, _: &Tree| if around.role == Role::Points { LoopShape::Default } else { LoopShape::Atomic };
        let schedule = tree.to_isl(&|number, _| Ok(format!("L{number}")), &shape)?;
        let counters = (0..tree.depth()).map(|depth| counter(self.first_counter + depth)).collect_vec();
        let node = Node::scan(&schedule, context, &counters)?;
        Walk { scan: self, paths: tree.paths(), counters, print }.node(&node, code)
    }
}

/// Prints `body` with each of `names` set to its value, where no loop counts with that name.
fn bind(names: &[String], values: &[Expr], body: &Code, code: &mut Code) {
    let (used, mut block) = (body.identifiers(), Code::default());
    let unbound = names
        .iter()
        .zip(values)
        .filter(|(name, value)| used.contains(name.as_str()) && **value != index::name(*name))
        .collect_vec();
    // A value may be in terms of a counter that is about to be hidden.
    if unbound.iter().any(|(name, _)| values.iter().any(|value| index::mentions(value, name))) {
        unbound.iter().for_each(|(name, value)| block.line(format!("const long tw_{name} = {};", index::to_c(value))));
        let mut inner = Code::default();
        unbound.iter().for_each(|(name, _)| inner.line(format!("const long {name} = tw_{name};")));
        inner.append(body);
        block.block("", &inner);
    } else {
        unbound.iter().for_each(|(name, value)| block.line(format!("const long {name} = {};", index::to_c(value))));
        block.append(body);
    }
    if unbound.is_empty() { code.append(body) } else { code.block("", &block) }
}

impl Walk<'_, '_> {
    fn leaf_number(name: &str) -> usize {
        name[1..].parse().unwrap_or_default()
    }

    fn node(&mut self, node: &Node, code: &mut Code) -> Result<()> {
        if let Node::Instance { name, coordinates } = node {
            return (self.print)(self.paths[Self::leaf_number(name)].leaf, coordinates, code);
        }
        let bodies: Vec<_> =
            node.children().into_iter().map(|child| Code::build(|body| self.node(child, body))).try_collect()?;
        let mut plain = Code::default();
        structure(node, &bodies, &mut plain);
        match node {
            Node::For { iterator, .. } => self.annotate(node, iterator, &plain, code)?,
            _ => code.append(&plain),
        }
        Ok(())
    }

    /// Prints the loop with what its mode asks for.
    fn annotate(&self, node: &Node, iterator: &str, plain: &Code, code: &mut Code) -> Result<()> {
        let path = node.first_instance().map(|name| &self.paths[Self::leaf_number(name)]);
        let depth = self.counters.iter().position(|counter| counter == iterator).unwrap_or(usize::MAX);
        let (Some((scop, layouts)), Some((path, around))) =
            (self.scan.program, path.and_then(|path| Some((path, path.loops().nth(depth)?))))
        else {
            code.append(plain);
            return Ok(());
        };
        if self.scan.is_sketch {
            describe(around).iter().for_each(|text| code.comment(text));
            code.append(plain);
            return Ok(());
        }
        let clause = |array: &tilewright_model::ArrayId| {
            let operators = scop
                .accesses_to(*array)
                .filter(|(id, _)| around.iteration.contains_key(id))
                .filter_map(|(id, _)| scop[id].reduction);
            let symbol = operators.into_iter().next().map_or("+", |reduction| symbol(reduction.operator));
            format!(" reduction({symbol} : {})", layouts.variable(*array))
        };
        let reductions = around.reduced.iter().map(clause).join("");
        let is_innermost = !node.children().into_iter().any(Node::has_loop);
        let mut serial = Code::default();
        match around.mode {
            Mode::Sequential => {}
            _ if !is_innermost => {}
            _ if reductions.is_empty() => serial.line("TW_INDEPENDENT"),
            _ if self.scan.has_openmp => serial.line(format!("#pragma omp simd{reductions}")),
            _ => {}
        }
        serial.append(plain);
        if around.mode != Mode::Parallel || !self.scan.has_openmp {
            code.append(&serial);
            return Ok(());
        }

        let outer = self.scan.outer_depth + path.loops().take(depth).filter(|outer| outer.role == Role::Points).count();
        let worth = format!("TW_WORTH_THREADS({})", work(scop, around, outer)?);
        let sharing = match around.role {
            Role::Points if is_innermost => "simd schedule(static)",
            Role::Points => "schedule(guided)",
            _ => "schedule(dynamic)",
        };
        // Even a parallel region of one thread costs too much to enter over and over.
        let has_twin = outer > 0 || is_innermost;
        let mut threaded = Code::of(format!(
            "#pragma omp parallel for {sharing}{reductions}{}",
            if has_twin { String::new() } else { format!(" if ({worth})") }
        ));
        threaded.append(plain);
        if has_twin {
            code.if_else(&worth, &threaded, &serial)
        } else {
            code.append(&threaded)
        }
        Ok(())
    }
}

/// Prints a node around the code of its children.
pub fn structure(node: &Node, children: &[Code], code: &mut Code) {
    match node {
        Node::Block(_) | Node::Instance { .. } => children.iter().for_each(|child| code.append(child)),
        Node::If { condition, .. } => {
            code.if_else(&index::to_c(condition), &children[0], children.get(1).unwrap_or(&Code::default()))
        }
        Node::Let { iterator, value, .. } if children[0].identifiers().contains(iterator.as_str()) => {
            let mut block = Code::of(format!("const long {iterator} = {};", index::to_c(value)));
            block.append(&children[0]);
            code.block("", &block);
        }
        Node::Let { .. } => code.append(&children[0]),
        Node::For { iterator, first, condition, step, .. } => {
            let advance = if *step == 1 { format!("{iterator}++") } else { format!("{iterator} += {step}") };
            code.governed(
                &format!("for (long {iterator} = {}; {}; {advance})", index::to_c(first), index::to_c(condition)),
                &children[0],
            );
        }
    }
}

fn symbol(operator: ReductionOp) -> &'static str {
    ["+", "*", "min", "max", "&", "|", "^"][operator as usize]
}

fn describe(around: &Loop) -> Option<String> {
    let role = match around.role {
        Role::Points => None,
        Role::Tiles(size) => Some(format!("tiles of {size}")),
        Role::Wavefronts => Some("wavefronts of tiles".to_owned()),
        Role::Interleaved => Some("groups of interleaved rows".to_owned()),
    };
    let mode = [None, Some("parallel"), Some("vectorised")][around.mode as usize];
    Some(role.iter().map(String::as_str).chain(mode).join(", ")).filter(|text| !text.is_empty())
}

/// About how many instances one run of the loop has: the box around its deepest statement,
/// less that statement's `outer` loops.
fn work(scop: &Scop, around: &Loop, outer: usize) -> Result<String> {
    let statements = around.iteration.keys().filter(|id| id.0 < scop.statements.len()).map(|id| &scop[*id]);
    let Some(deepest) = statements.max_by_key(|statement| statement.iterators.len()) else {
        return Ok("1e9".to_owned());
    };
    let (hull, mut factors) = (deepest.domain.remove_divs()?.hull()?, Vec::new());
    for position in outer.min(deepest.iterators.len().saturating_sub(1))..deepest.iterators.len() {
        let Range { first, last } =
            Range::of_coordinate(if hull.is_bounded()? { &hull } else { &deepest.domain }, position)?;
        let length = last.sub(&first)?.plus(1)?;
        factors
            .extend(length.pieces()?.first().map(|(_, piece)| Expr::of_function(piece, &Set::always()?)).transpose()?);
    }
    // A loop inside the statement makes each instance a good deal more work.
    let weight = if deepest.body.iter().any(tilewright_model::Stmt::has_loop) { "16.0" } else { "1.0" };
    Ok([weight.to_owned()].into_iter().chain(factors.iter().map(index::to_c_operand)).join(" * "))
}

/// Prints the statements of a program.
pub struct Printer<'a> {
    pub scop: &'a Scop,
    pub layouts: Layouts<'a>,
    has_openmp: bool,
    pub outer_depth: usize,
}

impl<'a> Printer<'a> {
    pub fn new(scop: &'a Scop, has_openmp: bool) -> Self {
        Printer { scop, layouts: Layouts::new(scop), has_openmp, outer_depth: 0 }
    }

    pub fn tree(&self, tree: &Tree, context: &Set, code: &mut Code) -> Result<()> {
        let (scop, layouts) = (self.scop, &self.layouts);
        let scan = Scan {
            program: Some((scop, layouts)),
            has_openmp: self.has_openmp,
            outer_depth: self.outer_depth,
            ..Scan::PLAIN
        };
        let print = &mut |leaf: &Leaf, coordinates: &[Expr], code: &mut Code| {
            body::print(scop, layouts, &scop[leaf.statement], &scop[leaf.statement].body, coordinates, code)
        };
        scan.print(tree, context, print, code)
    }
}

fn call(name: &str, coordinates: &[Expr], code: &mut Code) {
    code.line(format!("{name}({});", coordinates.iter().map(index::to_c).join(", ")));
}

/// The loops of a tree, with a call in place of each statement and comments on how they run.
pub fn plan_loops(scop: &Scop, tree: &Tree) -> Result<String> {
    let layouts = Layouts::new(scop);
    let scan = Scan { program: Some((scop, &layouts)), is_sketch: true, ..Scan::PLAIN };
    let print = &mut |leaf: &Leaf, coordinates: &[Expr], code: &mut Code| {
        Ok(call(&scop[leaf.statement].name, coordinates, code))
    };
    Ok(Code::build(|code| scan.print(tree, &Set::always()?, print, code))?.to_string().replace("tw_", ""))
}

/// Loops that call the set's name for each of its points, in lexicographic order.
pub fn set_loops(set: &Set, context: &Set) -> Result<String> {
    let (tree, name) = (Tree::alone(StatementId(0), set)?, set.name()?.unwrap_or_default());
    let print = &mut |_: &Leaf, coordinates: &[Expr], code: &mut Code| Ok(call(&name, coordinates, code));
    Ok(Code::build(|code| Scan::PLAIN.print(&tree, context, print, code))?.to_string().replace("tw_", ""))
}
