//! A schedule tree whose loops have names, and how a step finds its loops there.
//!
//! A loop starts with the name of its counter, and keeps it when it is skewed or moved. No two
//! loops around one statement have the same name.

use itertools::Itertools;
use tilewright_isl::{Dim, PwAff};
use tilewright_model::{Error, Leaf, Loop, Result, Scop, StatementId, Tree};

use super::step::Selector;

pub struct Nest<'a> {
    pub scop: &'a Scop,
    pub roots: Vec<Node>,
}

#[derive(Clone)]
pub enum Node {
    Leaf(Leaf),
    Loop(Header, Vec<Node>),
}

#[derive(Clone)]
pub struct Header {
    pub name: String,
    pub around: Loop,
    /// How many copies of the body one iteration of the printed loop has.
    pub copies: i64,
}

/// The position of a node among its siblings, for each node on the way from a root.
pub type Address = Vec<usize>;

#[derive(Clone, Copy)]
pub enum Naming {
    /// After the innermost iterator that a loop follows.
    Iterators,
    /// `c0`, `c1` and so on.
    Depths,
}

impl Node {
    pub fn statements(&self) -> Vec<StatementId> {
        match self {
            Node::Leaf(leaf) => vec![leaf.statement],
            Node::Loop(_, body) => body.iter().flat_map(Node::statements).collect(),
        }
    }
}

impl Header {
    pub fn new(name: String, around: Loop) -> Header {
        Header {
            name,
            around,
            copies: 1,
        }
    }
}

pub fn refuse<T>(message: String, hint: &str) -> Result<T> {
    Err(Error::invalid(None, message, hint))
}

impl<'a> Nest<'a> {
    pub fn of(scop: &'a Scop, tree: &Tree, naming: Naming) -> Result<Nest<'a>> {
        let mut nest = Nest {
            scop,
            roots: nodes(scop, tree, naming, 0)?,
        };
        nest.rename_hidden_loops();
        Ok(nest)
    }

    /// Gives a loop that has the name of one around it a new one: `i` becomes `i_2`.
    pub fn rename_hidden_loops(&mut self) {
        for address in self.all_loops() {
            let outer = self.headers(&address[..address.len() - 1]);
            let name = &self.header(&address).name;
            let mut fresh = name.clone();
            for number in 2.. {
                if outer.iter().all(|header| header.name != fresh) {
                    break;
                }
                fresh = format!("{name}_{number}");
            }
            self.header_mut(&address).name = fresh;
        }
    }

    /// The body of the loop at `address`, or the roots for an empty one.
    pub fn body(&self, address: &[usize]) -> &[Node] {
        let mut nodes = &self.roots[..];
        for &position in address {
            nodes = match &nodes[position] {
                Node::Loop(_, body) => body,
                Node::Leaf(_) => &[],
            };
        }
        nodes
    }

    pub fn body_mut(&mut self, address: &[usize]) -> &mut Vec<Node> {
        let mut nodes = &mut self.roots;
        for &position in address {
            let Node::Loop(_, body) = &mut nodes[position] else {
                unreachable!("an address leads through loops");
            };
            nodes = body;
        }
        nodes
    }

    pub fn node(&self, address: &[usize]) -> &Node {
        let (parent, position) = split(address);
        &self.body(parent)[position]
    }

    /// The loops on the way to `address`, and the one there if it is one.
    pub fn headers(&self, address: &[usize]) -> Vec<&Header> {
        let nodes = (1..=address.len()).map(|length| self.node(&address[..length]));
        nodes
            .filter_map(|node| match node {
                Node::Loop(header, _) => Some(header),
                Node::Leaf(_) => None,
            })
            .collect()
    }

    pub fn header(&self, address: &[usize]) -> &Header {
        self.headers(address)[address.len() - 1]
    }

    pub fn header_mut(&mut self, address: &[usize]) -> &mut Header {
        let (parent, position) = split(address);
        let Node::Loop(header, _) = &mut self.body_mut(parent)[position] else {
            unreachable!("a step asks for the headers of loops only");
        };
        header
    }

    /// Every node at or inside `address`, in the order of the text.
    fn all_nodes(&self, address: Address) -> Vec<Address> {
        let children =
            (0..self.body(&address).len()).map(|child| [&address[..], &[child]].concat());
        let inside = children
            .flat_map(|child| self.all_nodes(child))
            .collect_vec();
        let own = Some(address).filter(|address| !address.is_empty());
        own.into_iter().chain(inside).collect()
    }

    pub fn all_loops(&self) -> Vec<Address> {
        let mut loops = self.all_nodes(Vec::new());
        loops.retain(|address| matches!(self.node(address), Node::Loop(..)));
        loops
    }

    pub fn address_of(&self, statement: StatementId) -> Result<Address> {
        let is_its_leaf = |address: &Address| matches!(self.node(address), Node::Leaf(leaf) if leaf.statement == statement);
        match self.all_nodes(Vec::new()).into_iter().find(is_its_leaf) {
            Some(address) => Ok(address),
            None => refuse(
                format!("{} never runs", self.scop[statement].name),
                "leave it out",
            ),
        }
    }

    /// The loop at `address`, and those inside it as long as each is all of a body.
    pub fn perfect_nest(&self, address: &[usize]) -> Vec<Address> {
        let mut chain = vec![address.to_vec()];
        while let [Node::Loop(..)] = self.body(&chain[chain.len() - 1]) {
            chain.push([&chain[chain.len() - 1][..], &[0]].concat());
        }
        chain
    }

    pub fn statement(&self, name: &str) -> Result<StatementId> {
        if let Some(id) = self.scop.statement_named(name) {
            return Ok(id);
        }
        let names = self.scop.statements.iter().map(|statement| &statement.name);
        let hint = format!("the region has {}", names.format(", "));
        refuse(format!("no statement is named `{name}`"), &hint)
    }

    /// The statements at `address` that the selector means: those that it names, or else all.
    pub fn chosen(&self, selector: &Selector, address: &[usize]) -> Result<Vec<StatementId>> {
        let named: Vec<_> = (selector.statements.iter())
            .map(|name| self.statement(name))
            .try_collect()?;
        let mut inside = self.node(address).statements();
        inside.retain(|id| named.is_empty() || named.contains(id));
        Ok(inside)
    }

    /// The loops that the selector means. There is at least one.
    pub fn select(&self, selector: &Selector) -> Result<Vec<Address>> {
        let mut found = Vec::new();
        for address in self.all_loops() {
            if self.header(&address).name == selector.name
                && !self.chosen(selector, &address)?.is_empty()
            {
                found.push(address);
            }
        }
        if found.is_empty() {
            let hint = format!("the loops are now {}", self.outline(&self.roots));
            let place = match &selector.statements[..] {
                [] => String::new(),
                names => format!(" around {}", names.join(" or ")),
            };
            return refuse(
                format!("no loop{place} is named `{}`", selector.name),
                &hint,
            );
        }
        Ok(found)
    }

    /// Such as `t { i { S0 } i { S1 } }`.
    fn outline(&self, nodes: &[Node]) -> String {
        let describe = |node: &Node| match node {
            Node::Leaf(leaf) => self.scop[leaf.statement].name.clone(),
            Node::Loop(header, body) => format!("{} {{ {} }}", header.name, self.outline(body)),
        };
        nodes.iter().map(describe).join(" ")
    }

    /// The iteration of the loop of this name around a statement.
    pub fn iteration(&self, statement: StatementId, name: &str) -> Result<Option<PwAff>> {
        let headers = self.headers(&self.address_of(statement)?);
        let named = headers.into_iter().find(|header| header.name == name);
        Ok(named.map(|header| header.around.of(statement).clone()))
    }

    /// An affine expression in the loops around a statement and in the sizes.
    pub fn evaluate(&self, expression: &str, statement: StatementId) -> Result<PwAff> {
        let hint = "add multiples of other loops, of sizes and of 1, as in `2*t + n - 1`";
        let linear = match PwAff::from_expression(expression) {
            Ok(function) => function.linear()?,
            Err(_) => None,
        };
        let Some(linear) = linear else {
            return refuse(format!("`{expression}` is not affine"), hint);
        };
        let space = self.scop[statement].domain.space()?;
        let mut sum = PwAff::constant(&space, linear.constant)?;
        for (name, factor) in &linear.parameters {
            let term = match self.iteration(statement, name)? {
                Some(iteration) => iteration,
                None if self.scop.parameters.contains(name) => PwAff::parameter(&space, name)?,
                None => {
                    let inside = &self.scop[statement].name;
                    return refuse(
                        format!("`{name}` is no size, and no loop around {inside}"),
                        hint,
                    );
                }
            };
            sum = sum.add(&term.scale(*factor)?)?;
        }
        Ok(sum)
    }
}

/// The address of a node's parent, and its position there.
pub fn split(address: &[usize]) -> (&[usize], usize) {
    (&address[..address.len() - 1], address[address.len() - 1])
}

fn nodes(scop: &Scop, tree: &Tree, naming: Naming, depth: usize) -> Result<Vec<Node>> {
    let (around, body) = match tree {
        Tree::Leaf(leaf) => return Ok(vec![Node::Leaf(leaf.clone())]),
        Tree::Loop(around, body) if !body.is_empty() => (around, body),
        _ => {
            let children = tree.children().iter();
            let nested = children.map(|child| nodes(scop, child, naming, depth));
            return nested.flatten_ok().collect();
        }
    };
    let mut name = format!("c{depth}");
    if let Naming::Iterators = naming {
        for statement in body.statements().into_iter().rev() {
            for (position, iterator) in scop[statement].iterators.iter().enumerate() {
                if around.of(statement).involves(Dim::In, position, 1)? {
                    name.clone_from(iterator);
                }
            }
        }
    }
    let body = nodes(scop, body, naming, depth + 1)?;
    Ok(vec![Node::Loop(Header::new(name, around.clone()), body)])
}
