//! The one loop printer: a schedule tree as C.

use itertools::Itertools;
use tilewright_isl::ast::{Expr, Node};
use tilewright_isl::{LoopShape, Set};
use tilewright_model::{Leaf, Loop, Result, Role, Scop, StatementId, Tree};

use crate::code::Code;
use crate::fold::Folded;
use crate::printer::{Dialect, Printer};
use crate::{fold, index, pragmas};

/// Prints the instance of a leaf that has these coordinates.
pub type PrintLeaf<'a> = dyn FnMut(&Leaf, &[Expr], &mut Code) -> Result<()> + 'a;

/// Prints a tile or marked subtree, given the scan that goes on inside it and what is known there.
pub type PrintUnit<'a> = dyn FnMut(&Folded, &Scan, &Set, &mut PrintLeaf) -> Result<Code> + 'a;

/// Loops that scan a tree.
#[derive(Clone, Copy)]
pub struct Scan<'a> {
    /// Without one the loops run in order, whatever their mode.
    pub printer: Option<&'a Printer<'a>>,
    /// How many of each statement's own loops are around the scanned tree.
    pub outer_depth: usize,
    /// The number of the first counter that is free.
    pub first_counter: usize,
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
    pub const PLAIN: Scan<'static> = Scan {
        printer: None,
        outer_depth: 0,
        first_counter: 0,
    };

    /// Prints loops that are right for the parameter values in `context`.
    pub fn print(
        &self,
        tree: &Tree,
        context: &Set,
        print: &mut PrintLeaf,
        code: &mut Code,
    ) -> Result<()> {
        let unit = &mut |inner: &Folded, scan: &Scan, context: &Set, print: &mut PrintLeaf| {
            let mut body = inner.prelude.clone();
            scan.print(&inner.body, context, print, &mut body)?;
            let unit = self.printer.map_or(Ok(body.clone()), |printer| {
                printer.unit(inner, context, scan.first_counter, body)
            })?;
            // The prelude's names end with the unit.
            Code::build(|code| {
                if unit.identifiers().contains(fold::LEFT) {
                    code.block("", &unit)
                } else {
                    code.append(&unit)
                }
                Ok(())
            })
        };
        self.print_units(tree, context, print, unit, code)
    }

    /// The same, where `unit` prints each outermost tile or marked subtree.
    pub fn print_units(
        &self,
        tree: &Tree,
        context: &Set,
        print: &mut PrintLeaf,
        unit: &mut PrintUnit,
        code: &mut Code,
    ) -> Result<()> {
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
            let body = unit(inner, &scan, &context.intersect(&inner.context)?, print)?;
            bind(&inner.names, coordinates, &body, code);
            Ok(())
        };
        self.print_flat(&outline, context, unfold, code)
    }

    /// The same for a tree without tiles or marks.
    pub fn print_flat(
        &self,
        tree: &Tree,
        context: &Set,
        print: &mut PrintLeaf,
        code: &mut Code,
    ) -> Result<()> {
        let has_blocks = self
            .printer
            .is_some_and(|printer| !printer.constants.is_empty());
        let has_nests = |body: &Tree| matches!(body, Tree::Sequence(nests) if nests.iter().all(|it| it.depth() > 0));
        let shape = |around: &Loop, body: &Tree| match around.role {
            // isl would peel off a copy of a nest for each way that a block's faces cut the tile. A guard costs less.
            Role::Points if has_blocks && has_nests(body) => LoopShape::Atomic,
            Role::Points => LoopShape::Default,
            Role::Unrolled => LoopShape::Unrolled,
            _ => LoopShape::Atomic,
        };
        let schedule = tree.to_isl(&|number, _| Ok(format!("L{number}")), &shape)?;
        let counters = (0..tree.depth())
            .map(|depth| counter(self.first_counter + depth))
            .collect_vec();
        let node = Node::scan(&schedule, context, &counters)?;
        Walk {
            scan: self,
            paths: tree.paths(),
            counters,
            print,
        }
        .node(&node, code)
    }
}

/// Prints `body` with each of `names` set to its value, where no loop counts with that name.
pub fn bind(names: &[String], values: &[Expr], body: &Code, code: &mut Code) {
    let used = body.identifiers();
    let mut block = Code::default();
    let unbound = names
        .iter()
        .zip(values)
        .filter(|(name, value)| used.contains(name.as_str()) && **value != index::name(*name))
        .collect_vec();
    // A value may be in terms of a counter that is about to be hidden.
    if unbound
        .iter()
        .any(|(name, _)| values.iter().any(|value| index::mentions(value, name)))
    {
        unbound.iter().for_each(|(name, value)| {
            block.line(format!("const long tw_{name} = {};", index::to_c(value)))
        });
        let mut inner = Code::default();
        unbound
            .iter()
            .for_each(|(name, _)| inner.line(format!("const long {name} = tw_{name};")));
        inner.append(body);
        block.block("", &inner);
    } else {
        unbound.iter().for_each(|(name, value)| {
            block.line(format!("const long {name} = {};", index::to_c(value)))
        });
        block.append(body);
    }
    if unbound.is_empty() {
        code.append(body)
    } else {
        code.block("", &block)
    }
}

impl Walk<'_, '_> {
    fn leaf_number(name: &str) -> usize {
        name[1..].parse().unwrap_or_default()
    }

    fn node(&mut self, node: &Node, code: &mut Code) -> Result<()> {
        if let Node::Instance { name, coordinates } = node {
            return (self.print)(self.paths[Self::leaf_number(name)].leaf, coordinates, code);
        }
        let bodies: Vec<_> = node
            .children()
            .into_iter()
            .map(|child| Code::build(|body| self.node(child, body)))
            .try_collect()?;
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
        let path = node
            .first_instance()
            .map(|name| &self.paths[Self::leaf_number(name)]);
        let depth = self
            .counters
            .iter()
            .position(|counter| counter == iterator)
            .unwrap_or(usize::MAX);
        match (
            self.scan.printer,
            path.and_then(|path| Some((path, path.loops().nth(depth)?))),
        ) {
            (Some(printer), Some((path, around))) => {
                let outer = self.scan.outer_depth
                    + path
                        .loops()
                        .take(depth)
                        .filter(|it| it.role == Role::Points)
                        .count();
                pragmas::Annotated {
                    printer,
                    around,
                    node,
                    leaf: path.leaf,
                    outer,
                }
                .print(plain, code)
            }
            _ => {
                code.append(plain);
                Ok(())
            }
        }
    }
}

/// Prints a node around the code of its children.
pub fn structure(node: &Node, children: &[Code], code: &mut Code) {
    match node {
        Node::Block(_) | Node::Instance { .. } => {
            children.iter().for_each(|child| code.append(child))
        }
        Node::If { condition, .. } => code.if_else(
            &index::to_c(condition),
            &children[0],
            children.get(1).unwrap_or(&Code::default()),
        ),
        Node::Let {
            iterator, value, ..
        } if children[0].identifiers().contains(iterator.as_str()) => {
            let mut block = Code::of(format!("const long {iterator} = {};", index::to_c(value)));
            block.append(&children[0]);
            code.block("", &block);
        }
        Node::Let { .. } => code.append(&children[0]),
        Node::For {
            iterator,
            first,
            condition,
            step,
            ..
        } => {
            let advance = if *step == 1 {
                format!("{iterator}++")
            } else {
                format!("{iterator} += {step}")
            };
            code.governed(
                &format!(
                    "for (long {iterator} = {}; {}; {advance})",
                    index::to_c(first),
                    index::to_c(condition)
                ),
                &children[0],
            );
        }
    }
}

fn call(name: &str, coordinates: &[Expr], code: &mut Code) -> Result<()> {
    code.line(format!(
        "{name}({});",
        coordinates.iter().map(index::to_c).join(", ")
    ));
    Ok(())
}

/// The loops of a tree, with a call in place of each statement and comments on how they run.
pub fn plan_loops(scop: &Scop, tree: &Tree) -> Result<String> {
    let printer = Printer::new(scop, "", Dialect::Sketch);
    let scan = Scan {
        printer: Some(&printer),
        ..Scan::PLAIN
    };
    let print = &mut |leaf: &Leaf, coordinates: &[Expr], code: &mut Code| {
        call(&scop[leaf.statement].name, coordinates, code)
    };
    Ok(
        Code::build(|code| scan.print(tree, &Set::always()?, print, code))?
            .to_string()
            .replace("tw_", ""),
    )
}

/// Loops that call the set's name for each of its points, in lexicographic order.
pub fn set_loops(set: &Set, context: &Set) -> Result<String> {
    let tree = Tree::alone(StatementId(0), set)?;
    let name = set.name()?.unwrap_or_default();
    let print =
        &mut |_: &Leaf, coordinates: &[Expr], code: &mut Code| call(&name, coordinates, code);
    Ok(
        Code::build(|code| Scan::PLAIN.print(&tree, context, print, code))?
            .to_string()
            .replace("tw_", ""),
    )
}
