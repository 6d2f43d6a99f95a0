//! A schedule tree as loops. All targets scan their trees here.
//!
//! isl finds the loops (Grosser, Verdoolaege and Cohen, "Polyhedral AST generation is more than
//! scanning polyhedra", 2015). An [`Emitter`] says what an instance becomes, and may change a loop
//! or a whole tile: it can add a pragma to the one, or make a function of the other.

use itertools::Itertools;
use tilewright_c::lower::{self, index};
use tilewright_c::passes::suggest_name;
use tilewright_c::{self as c, Stmt};
use tilewright_isl::ast::{Expr as Index, Node};
use tilewright_isl::{Dim, LoopShape, PwAff, Set};
use tilewright_model::{Leaf, Loop, Names, Path, Result, Role, Scop, StatementId, Tree};

use crate::fold::{self, Folded};

/// What the parts of a scanned tree become. A closure from a leaf and its coordinates is one.
pub trait Emitter {
    /// The instance of `leaf` that has these coordinates.
    fn instance(&mut self, leaf: &Leaf, coordinates: &[Index]) -> Result<Vec<Stmt>>;

    /// A loop of the plan, given the C loop that runs its iterations in order.
    fn plan_loop(&mut self, _site: &LoopSite, in_order: c::For) -> Result<Vec<Stmt>> {
        Ok(vec![in_order.into()])
    }

    /// A tile or a marked subtree. `scan` goes on inside it, where `context` is known.
    fn folded(&mut self, folded: &Folded, scan: &Scan, context: &Set) -> Result<Vec<Stmt>> {
        scan.inside(folded, context, self)
    }

    /// Whether a loop around just two nests should test their bounds, and not be split by them.
    fn prefers_guards(&self) -> bool {
        false
    }
}

impl<F: FnMut(&Leaf, &[Index]) -> Result<Vec<Stmt>>> Emitter for F {
    fn instance(&mut self, leaf: &Leaf, coordinates: &[Index]) -> Result<Vec<Stmt>> {
        self(leaf, coordinates)
    }
}

/// A loop of the plan, and the node of isl's that it became.
pub struct LoopSite<'a> {
    pub around: &'a Loop,
    pub node: &'a Node,
    /// The first leaf inside.
    pub leaf: &'a Leaf,
    /// The statements of all leaves inside.
    pub statements: Vec<StatementId>,
    /// How many loops over points are around it.
    pub point_loops: usize,
    /// How many loops of the scanned tree are around it.
    pub depth: usize,
}

impl LoopSite<'_> {
    pub fn is_innermost(&self) -> bool {
        !self.node.children().into_iter().any(Node::has_loop)
    }
}

/// Where a scan starts.
#[derive(Clone, Copy, Default)]
pub struct Scan<'a> {
    /// The program whose iterators the counters are named after.
    pub scop: Option<&'a Scop>,
    /// How many loops over points are around the scanned tree.
    pub point_loops: usize,
    /// The number of the first counter that is free.
    pub first_counter: usize,
}

/// The counter of the loop at this depth, until it gets the user's name.
pub fn counter(depth: usize) -> String {
    format!("c{depth}")
}

impl<'a> Scan<'a> {
    pub fn of(scop: &'a Scop) -> Self {
        Scan {
            scop: Some(scop),
            ..Scan::default()
        }
    }

    /// Loops that are right for the parameter values in `context`.
    pub fn tree<E: Emitter + ?Sized>(
        &self,
        tree: &Tree,
        context: &Set,
        emitter: &mut E,
    ) -> Result<Vec<Stmt>> {
        let outline = fold::fold(tree, &|depth| counter(self.first_counter + depth))?;
        self.walk(&outline.tree, &outline.folded, context, emitter)
    }

    /// The same for a tree that is folded already. Its folded leaves count as instances.
    pub fn outline<E: Emitter + ?Sized>(
        &self,
        tree: &Tree,
        context: &Set,
        emitter: &mut E,
    ) -> Result<Vec<Stmt>> {
        self.walk(tree, &[], context, emitter)
    }

    /// The loops of a tile or marked subtree, after its prelude.
    pub fn inside<E: Emitter + ?Sized>(
        &self,
        folded: &Folded,
        context: &Set,
        emitter: &mut E,
    ) -> Result<Vec<Stmt>> {
        let mut body = folded.prelude.clone();
        body.extend(self.tree(&folded.body, context, emitter)?);
        Ok(body)
    }

    /// Loops that run `visit` for each point of the set, in lexicographic order.
    pub fn points(
        &self,
        set: &Set,
        context: &Set,
        mut visit: impl FnMut(&[Index]) -> Result<Vec<Stmt>>,
    ) -> Result<Vec<Stmt>> {
        let unnamed = Scan {
            scop: None,
            ..*self
        };
        let tree = Tree::alone(StatementId(0), set)?;
        unnamed.tree(&tree, context, &mut |_: &Leaf, point: &[Index]| {
            visit(point)
        })
    }

    fn walk<E: Emitter + ?Sized>(
        &self,
        tree: &Tree,
        folded: &[Folded],
        context: &Set,
        emitter: &mut E,
    ) -> Result<Vec<Stmt>> {
        // isl would split a loop wherever one of its nests starts or ends, and copy the others.
        let fewest_nests_in_guards = if emitter.prefers_guards() { 2 } else { 3 };
        let shape = |around: &Loop, body: &Tree| match around.role {
            Role::Points if nests_in(body) >= fewest_nests_in_guards => LoopShape::Atomic,
            Role::Points => LoopShape::Default,
            Role::Unrolled => LoopShape::Unrolled,
            _ => LoopShape::Atomic,
        };
        let schedule = tree.to_isl(&|number, _| Ok(format!("L{number}")), &shape)?;
        let depths = self.first_counter..self.first_counter + tree.depth();
        let counters = depths.map(counter).collect_vec();
        let root = Node::scan(&schedule, context, &counters)?;
        let mut walk = Walk {
            scan: self,
            paths: tree.paths(),
            folded,
            context,
            counters,
            emitter,
        };
        walk.node(&root)
    }
}

/// The length of a sequence that has only nests, and otherwise 0.
fn nests_in(tree: &Tree) -> usize {
    match tree {
        Tree::Sequence(nests) if nests.iter().all(|nest| nest.depth() > 0) => nests.len(),
        _ => 0,
    }
}

/// One pass over the nodes that isl made for a tree.
struct Walk<'a, E: ?Sized> {
    scan: &'a Scan<'a>,
    /// The way to each leaf. isl knows the leaf at position 3 as `L3`.
    paths: Vec<Path<'a>>,
    folded: &'a [Folded],
    context: &'a Set,
    counters: Vec<String>,
    emitter: &'a mut E,
}

impl<'a, E: Emitter + ?Sized> Walk<'a, E> {
    fn path(&self, leaf_name: &str) -> &Path<'a> {
        &self.paths[leaf_name[1..].parse::<usize>().unwrap_or_default()]
    }

    fn node(&mut self, node: &Node) -> Result<Vec<Stmt>> {
        if let Node::Instance { name, coordinates } = node {
            return self.leaf(self.path(name).leaf, coordinates);
        }
        let children = node.children().into_iter().map(|child| self.node(child));
        let mut statements = lower::loop_node(node, children.try_collect()?);
        let (Node::For { iterator, .. } | Node::Let { iterator, .. }) = node else {
            return Ok(statements);
        };
        let Some(site) = self.site(node, iterator) else {
            return Ok(statements);
        };
        if let Some(scop) = self.scan.scop
            && let Some(suggestion) = counter_name(scop, site.around)?
        {
            suggest_name(&mut statements, iterator, &suggestion);
        }
        if let Node::For { .. } = node
            && let Some(Stmt::For(in_order)) = statements.pop()
        {
            return self.emitter.plan_loop(&site, *in_order);
        }
        Ok(statements)
    }

    fn site<'node>(&self, node: &'node Node, iterator: &str) -> Option<LoopSite<'node>>
    where
        'a: 'node,
    {
        let path = self.path(node.first_instance()?);
        let depth = self.counters.iter().position(|name| name == iterator)?;
        let outer = path.loops().take(depth);
        let point_loops = outer.filter(|around| around.role == Role::Points).count();
        Some(LoopSite {
            around: path.loops().nth(depth)?,
            node,
            leaf: path.leaf,
            statements: self.statements_in(node),
            depth,
            point_loops: self.scan.point_loops + point_loops,
        })
    }

    fn statements_in(&self, node: &Node) -> Vec<StatementId> {
        match node {
            Node::Instance { name, .. } => vec![self.path(name).leaf.statement],
            _ => node
                .children()
                .into_iter()
                .flat_map(|child| self.statements_in(child))
                .collect(),
        }
    }

    fn leaf(&mut self, leaf: &Leaf, coordinates: &[Index]) -> Result<Vec<Stmt>> {
        let Some(folded) = fold::number(leaf).and_then(|number| self.folded.get(number)) else {
            return self.emitter.instance(leaf, coordinates);
        };
        let inner_scan = Scan {
            scop: self.scan.scop,
            point_loops: self.scan.point_loops + folded.point_loops(),
            first_counter: self.scan.first_counter + folded.names.len(),
        };
        let context = self.context.intersect(&folded.context)?;
        let mut body = self.emitter.folded(folded, &inner_scan, &context)?;
        if body.iter().any(|part| matches!(part, Stmt::Declare(_))) {
            body = vec![Stmt::Block(body)];
        }
        let mut bound = bind(&folded.names, coordinates, body);
        if let Some(scop) = self.scan.scop {
            name_counters(scop, self.scan.first_counter, &folded.outer, &mut bound)?;
        }
        Ok(bound)
    }
}

/// `body` with each of `names` set to its value, where no loop counts with that name already.
pub fn bind(names: &[String], values: &[Index], body: Vec<Stmt>) -> Vec<Stmt> {
    let used = c::names_in(&body);
    let is_unbound = |(name, value): &(&String, &Index)| {
        used.contains(name.as_str()) && **value != index::name(*name)
    };
    let unbound = names.iter().zip(values).filter(is_unbound).collect_vec();
    if unbound.is_empty() {
        return body;
    }
    let is_in_a_value = |name: &str| values.iter().any(|value| index::mentions(value, name));
    if !unbound.iter().any(|(name, _)| is_in_a_value(name)) {
        let constants = unbound
            .iter()
            .map(|(name, value)| c::constant(*name, *value));
        return vec![Stmt::Block(constants.chain(body).collect())];
    }
    // A value is in terms of a counter that is about to be hidden, so all are computed first.
    let mut outer = Vec::new();
    let mut inner = Vec::new();
    for (name, value) in unbound {
        let computed = format!("tw_{name}");
        outer.push(c::constant(&computed, value));
        inner.push(c::constant(name, &computed));
    }
    inner.extend(body);
    outer.push(Stmt::Block(inner));
    vec![Stmt::Block(outer)]
}

/// Suggests names for the counters from `first_counter` on, which count these loops.
pub fn name_counters<'a>(
    scop: &Scop,
    first_counter: usize,
    loops: impl IntoIterator<Item = &'a Loop>,
    body: &mut [Stmt],
) -> Result<()> {
    for (depth, around) in (first_counter..).zip(loops) {
        if let Some(suggestion) = counter_name(scop, around)? {
            suggest_name(body, &counter(depth), &suggestion);
        }
    }
    Ok(())
}

/// A name for the loop's counter after the user's innermost loop that it follows: `j` if it is
/// that loop, or else `j_tile`, `j_skewed` and so on.
pub fn counter_name(scop: &Scop, around: &Loop) -> Result<Option<String>> {
    if around.role == Role::Wavefronts {
        return Ok(Some("wavefront".to_owned()));
    }
    let statements = around
        .iteration
        .keys()
        .filter(|id| id.0 < scop.statements.len());
    let Some(deepest) = statements.rev().max_by_key(|id| scop[**id].iterators.len()) else {
        return Ok(None);
    };
    let function = around.of(*deepest);
    let iterators = &scop[*deepest].iterators;
    let mut followed = Vec::new();
    for position in 0..iterators.len() {
        if function.involves(Dim::In, position, 1)? {
            followed.push(position);
        }
    }
    let Some(&innermost) = followed.last() else {
        return Ok(None);
    };
    let suffix = match around.role {
        Role::Tiles(_) => "_tile",
        Role::Interleaved(_) => "_group",
        _ if followed.len() > 1 => "_skewed",
        _ => describe_change(function, innermost)?,
    };
    let suggestion = format!("{}{suffix}", iterators[innermost]);
    // A name in capitals may be a macro of the system's, as `I` is.
    if !suggestion.contains(|letter: char| letter.is_ascii_lowercase()) {
        return Ok(None);
    }
    Ok(Some(Names::default().fresh(&suggestion)))
}

/// How a function of one iterator differs from that iterator, as the end of a name.
fn describe_change(function: &PwAff, iterator: usize) -> Result<&'static str> {
    let Some(linear) = function.linear()? else {
        return Ok("_part");
    };
    let is_shifted = linear.constant != 0 || !linear.parameters.is_empty();
    Ok(match linear.coefficients[iterator] {
        1 if is_shifted => "_shifted",
        1 => "",
        ..=0 => "_reversed",
        _ => "_scaled",
    })
}

/// Neighbours along an array's last dimension.
pub struct Run {
    /// The subscripts of the first.
    pub start: Vec<Index>,
    /// The last subscript of the last. It is 0 for a scalar.
    pub last: Index,
}

/// The loops of a scan of elements, with `visit` for a whole run in place of each innermost loop
/// along the last dimension.
pub fn in_runs(node: &Node, visit: &dyn Fn(Run) -> Stmt) -> Vec<Stmt> {
    match as_run(node) {
        Some(run) => vec![visit(run)],
        None => {
            let children = node.children().into_iter();
            lower::loop_node(node, children.map(|child| in_runs(child, visit)).collect())
        }
    }
}

fn as_run(node: &Node) -> Option<Run> {
    match node {
        Node::Instance { coordinates, .. } => Some(Run {
            start: coordinates.clone(),
            last: coordinates.last().cloned().unwrap_or(Index::Integer(0)),
        }),
        Node::For {
            iterator,
            first,
            condition,
            step: 1,
            body,
        } => {
            let Node::Instance { coordinates, .. } = &**body else {
                return None;
            };
            let (column, row) = coordinates.split_last()?;
            let changes_row = row.iter().any(|part| index::mentions(part, iterator));
            if changes_row || *column != index::name(iterator) {
                return None;
            }
            Some(Run {
                start: [row, std::slice::from_ref(first)].concat(),
                last: condition.last_value(iterator)?,
            })
        }
        _ => None,
    }
}

/// isl's loops over the elements of a set, in lexicographic order.
pub fn element_loops(elements: &Set) -> Result<Node> {
    // isl can fail to coalesce overlapping pieces with strides. Disjoint ones give longer code.
    scan_elements(elements).or_else(|_| scan_elements(&elements.compute_divs()?.make_disjoint()?))
}

fn scan_elements(elements: &Set) -> Result<Node> {
    let counters = (0..elements.rank()?).map(counter).collect_vec();
    let tree = Tree::alone(StatementId(0), elements)?;
    let schedule = tree.to_isl(&|_, _| Ok("Element".to_owned()), &|_, _| LoopShape::Default)?;
    Ok(Node::scan(&schedule, &Set::always()?, &counters)?)
}
