//! Tiles and marked subtrees, each folded into one leaf of the tree around it.
//!
//! isl projects exactly, which takes very long for tiles of unequal sides. So the loops over tiles
//! scan a *rational shadow*, a polyhedron that holds every tile with an instance and perhaps a few
//! empty ones. Each tile's own loops are then generated with its coordinates as parameters.
//!
//! ```text
//! i/32, j/32, i, j, S    =>    i/32, j/32, Folded[c0, c1]    and apart:    i, j, S within c0, c1
//! ```

use itertools::Itertools;
use tilewright_c::lower::index;
use tilewright_c::{self as c, Expr, Stmt, call, name};
use tilewright_isl::ast::Node;
use tilewright_isl::{Dim, PwAff, Set, Space};
use tilewright_model::{Leaf, Loop, Mark, Mode, Range, Result, Role, StatementId, Tree};

/// The statement number of the first folded subtree, far beyond those of any program.
const FIRST: usize = 1 << 30;

/// The first and the last column that has all rows of a group of interleaved rows.
pub const LEFT: &str = "tw_left";
pub const RIGHT: &str = "tw_right";

/// A tree with a leaf in place of each outermost tile or marked subtree.
pub struct Outline {
    pub tree: Tree,
    pub folded: Vec<Folded>,
}

pub struct Folded {
    pub mark: Option<Mark>,
    /// The subtree within one iteration of the loops around it.
    pub body: Tree,
    /// The parameters that name that iteration.
    pub names: Vec<String>,
    /// What is known of those parameters.
    pub context: Set,
    /// The loops around it, as far as they are in the tree.
    pub outer: Vec<Loop>,
    /// Statements that define further parameters of the body.
    pub prelude: Vec<Stmt>,
    /// The body in its three parts, if it is a group of rows whose diagonals run in vectors.
    pub diagonals: Option<Diagonals>,
}

/// The diagonals from `LEFT` to `RIGHT` have a cell in each of the `rows`.
pub struct Diagonals {
    pub before: Tree,
    pub full: Tree,
    pub after: Tree,
    pub rows: i64,
}

impl Folded {
    /// How many of the loops around it count points.
    pub fn point_loops(&self) -> usize {
        let roles = self.outer.iter().map(|around| around.role);
        roles.filter(|role| *role == Role::Points).count()
    }
}

/// Which of the folded subtrees a leaf stands for.
pub fn number(leaf: &Leaf) -> Option<usize> {
    leaf.statement.0.checked_sub(FIRST)
}

/// `parameter` names the iteration of the loop at a depth.
pub fn fold(tree: &Tree, parameter: &dyn Fn(usize) -> String) -> Result<Outline> {
    let mut folder = Folder {
        parameter,
        outer: Vec::new(),
        found: Vec::new(),
    };
    Ok(Outline {
        tree: folder.fold(tree)?,
        folded: folder.found,
    })
}

struct Folder<'a> {
    parameter: &'a dyn Fn(usize) -> String,
    outer: Vec<&'a Loop>,
    found: Vec<Folded>,
}

impl<'a> Folder<'a> {
    fn fold(&mut self, tree: &'a Tree) -> Result<Tree> {
        let innermost_role = self.outer.last().map(|around| around.role);
        let is_in_tile = !matches!(innermost_role, None | Some(Role::Points | Role::Unrolled));
        match tree {
            Tree::Mark(mark, body) => self.leaf(Some(mark.clone()), body),
            Tree::Loop(around, body)
                if !is_in_tile || matches!(around.role, Role::Tiles(_) | Role::Wavefronts) =>
            {
                self.kept_loop(around, body)
            }
            _ if is_in_tile => self.leaf(None, tree),
            Tree::Leaf(_) => Ok(tree.clone()),
            _ => {
                let children = tree.children().iter().map(|child| self.fold(child));
                Ok(Tree::Sequence(children.try_collect()?))
            }
        }
    }

    /// A loop of the outline. A folded leaf below it has its iteration as a coordinate.
    fn kept_loop(&mut self, around: &'a Loop, body: &'a Tree) -> Result<Tree> {
        let depth = self.outer.len();
        self.outer.push(around);
        let outline = self.fold(body)?;
        self.outer.pop();

        let inside = body.statements();
        let mut around = around.clone();
        around.iteration.retain(|id, _| inside.contains(id));
        for leaf in outline.leaves() {
            if number(leaf).is_some() {
                let coordinate = PwAff::coordinate(&leaf.instances.space()?, depth)?;
                around.iteration.insert(leaf.statement, coordinate);
            }
        }
        Ok(around.around(outline))
    }

    fn leaf(&mut self, mark: Option<Mark>, body: &Tree) -> Result<Tree> {
        let names = (0..self.outer.len()).map(self.parameter).collect_vec();
        let mut shadow = Space::anonymous(names.len())?.empty()?;
        let named_iteration = index::point(&shadow, &names)?.range()?;
        let body = body.filter(&mut |leaf| {
            let iterations = leaf.iterations(self.outer.iter().copied())?;
            let visited = iterations.range()?.remove_divs()?;
            shadow = shadow.union(&visited)?.coalesce()?;
            let instances = iterations.intersect_range(&named_iteration)?.domain()?;
            Ok(Some(instances.detect_equalities()?.coalesce()?))
        })?;
        let hull = shadow.remove_divs()?.hull()?;
        let context = hull.bind_leading(&names)?.params()?;
        let scanned = if hull.is_bounded()? { hull } else { shadow };
        let instances = scanned.with_name("Folded")?;

        let mut folded = Folded {
            mark,
            body,
            names,
            context,
            outer: self.outer.iter().copied().cloned().collect(),
            prelude: Vec::new(),
            diagonals: None,
        };
        separate_full_columns(&mut folded)?;
        self.found.push(folded);
        Ok(Tree::Leaf(Leaf {
            statement: StatementId(FIRST + self.found.len() - 1),
            instances,
        }))
    }
}

/// Splits the columns of a group of interleaved rows into those before, among and after the ones
/// that have all rows, and unrolls the rows of the latter unless they run in vectors.
///
/// ```text
/// j, i    =>    j < left, i;    left <= j <= right, i unrolled;    right < j, i
/// ```
///
/// If the columns run in vectors, the first and the last part have `i` outside `j`.
fn separate_full_columns(folded: &mut Folded) -> Result<()> {
    let role = folded.outer.last().map(|around| around.role);
    let (Some(Role::Interleaved(count)), Some(group_name)) = (role, folded.names.last()) else {
        return Ok(());
    };
    let group = &folded.body;
    let Tree::Loop(columns, inner) = group else {
        return Ok(());
    };
    let Tree::Loop(rows, body) = &**inner else {
        return Ok(());
    };
    let line = Space::anonymous(1)?;
    let parameter = |name: &str| PwAff::parameter(&Space::unit()?, name);
    let first_row = parameter(group_name)?.scale(count)?;
    let all_rows = Range {
        last: first_row.plus(count - 1)?,
        first: first_row,
    };

    let mut full = line.universe()?;
    let mut never_full = line.empty()?;
    let wide_statements = body.filter(&mut |leaf| {
        let full_here = full_columns(leaf, [columns, rows], &all_rows)?;
        if full_here.is_empty()? {
            never_full = never_full.union(&leaf.iterations([columns])?.range()?)?;
            return Ok(None);
        }
        full = full.intersect(&full_here)?;
        Ok(Some(leaf.instances.clone()))
    })?;
    // A statement that never has all rows, such as one on the diagonal, has to lie at the sides.
    if wide_statements.is_empty() || !never_full.intersect(&full)?.is_empty()? {
        return Ok(());
    }
    let Some(prelude) = define_ends(&full)? else {
        return Ok(());
    };

    let column = PwAff::coordinate(&line, 0)?;
    let middle = Range {
        first: parameter(LEFT)?,
        last: parameter(RIGHT)?,
    };
    let block = middle.constrain(&line, 0)?;
    let block = block.flat_product(&all_rows.constrain(&line, 0)?)?;
    let is_in_lanes = rows.mode == Mode::Vector;
    let mut unrolled_rows = rows.clone();
    if !is_in_lanes {
        unrolled_rows.role = Role::Unrolled;
    }
    let nest = Tree::nest([columns.clone(), unrolled_rows], wide_statements);
    let unrolled = nest.filter(&mut |leaf| {
        let iterations = without_bounds(leaf)?.iterations([columns, rows])?;
        Ok(Some(iterations.intersect_range(&block)?.domain()?))
    })?;
    // No dependence crosses columns that run in vectors, so rows may also take them one by one.
    let partial_group = if columns.mode == Mode::Vector && columns.reduced.is_empty() {
        Tree::nest([rows.clone(), columns.clone()], (**body).clone())
    } else {
        group.clone()
    };
    let side = |wanted: Set| {
        partial_group.filter(&mut |leaf| {
            let iterations = leaf.iterations([columns])?;
            Ok(Some(iterations.intersect_range(&wanted)?.domain()?))
        })
    };
    let before = side(column.lt_set(&middle.first.on(&line)?)?)?;
    let after = side(middle.last.on(&line)?.lt_set(&column)?)?;
    folded.body = Tree::sequence([before.clone(), unrolled.clone(), after.clone()]);
    if is_in_lanes {
        folded.diagonals = Some(Diagonals {
            before,
            full: unrolled,
            after,
            rows: count,
        });
    }
    folded.prelude = prelude;
    Ok(())
}

/// Statements that set `LEFT` and `RIGHT` to the ends of `full`, or to an empty range.
fn define_ends(full: &Set) -> Result<Option<Vec<Stmt>>> {
    let (exists, scan) = match Node::scan_polyhedron(full, &[LEFT.to_owned()])? {
        None => return Ok(None),
        Some(Node::If {
            condition, then, ..
        }) => (Some(Expr::from(condition)), *then),
        Some(scan) => (None, scan),
    };
    let Node::For {
        first, condition, ..
    } = scan
    else {
        return Ok(None);
    };
    let Some(last) = condition.last_value(LEFT) else {
        return Ok(None);
    };
    let mut right = call!("tw_max", name(LEFT) - 1, last);
    if let Some(exists) = exists {
        right = exists.select(right, name(LEFT) - 1);
    }
    Ok(Some(vec![
        c::comment("The columns that have all rows."),
        c::constant(LEFT, first),
        c::constant(RIGHT, right),
    ]))
}

/// The leaf with the affine hull of its instances.
fn without_bounds(leaf: &Leaf) -> Result<Leaf> {
    Ok(Leaf {
        statement: leaf.statement,
        instances: leaf.instances.affine_hull()?,
    })
}

/// `{ column : the leaf has an instance in each of the rows }`. It is empty unless the leaf's
/// iterations are convex and one to one.
fn full_columns(leaf: &Leaf, loops: [&Loop; 2], rows: &Range) -> Result<Set> {
    let points = leaf.iterations(loops)?.range()?;
    let plane = without_bounds(leaf)?.iterations(loops)?;
    let convex = points.remove_divs()?;
    if convex.piece_count()? != 1 || !convex.is_subset(&points)? || !plane.is_injective()? {
        return Ok(Space::anonymous(1)?.empty()?);
    }
    let columns_of = |row: &PwAff| -> Result<Set> {
        let only_row = Range {
            first: row.clone(),
            last: row.clone(),
        };
        let in_row = convex.intersect(&only_row.constrain(&convex.space()?, 1)?)?;
        Ok(in_row.project_out(Dim::Set, 1, 1)?)
    };
    // A column that has the first and the last row has all between.
    Ok(columns_of(&rows.first)?.intersect(&columns_of(&rows.last)?)?)
}
