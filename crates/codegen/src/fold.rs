//! Subtrees that stand in a tree as one instance per iteration of the loops around them.
//!
//! isl projects exactly, which takes very long for tiles of unequal sides. So the loops over tiles
//! scan a rational shadow of their own, and each tile's loops are generated with its coordinates as
//! parameters. A tile in the shadow may be empty, which does no harm.

use itertools::Itertools;
use tilewright_isl::ast::Node;
use tilewright_isl::{Dim, PwAff, Set, Space};
use tilewright_model::{Leaf, Loop, Mark, Range, Result, Role, StatementId, Tree};

use crate::code::Code;
use crate::index;

/// The statement number of the first folded subtree, far beyond those of any program.
const FIRST: usize = 1 << 30;

/// The first and last column of a group of interleaved rows that has them all.
pub const LEFT: &str = "tw_left";
const RIGHT: &str = "tw_right";

pub struct Folded {
    pub mark: Option<Mark>,
    /// The subtree within the iteration that the parameters `names` give.
    pub body: Tree,
    pub names: Vec<String>,
    /// What is known of those parameters.
    pub context: Set,
    /// How many of the loops around it count points.
    pub point_loops: usize,
    /// Those loops, as far as they are in the tree.
    pub outer: Vec<Loop>,
    /// Statements that define further parameters of the body.
    pub prelude: Code,
}

/// Which of the folded subtrees a leaf stands for.
pub fn number(leaf: &Leaf) -> Option<usize> {
    leaf.statement.0.checked_sub(FIRST)
}

/// The tree with a leaf in place of each outermost tile or marked subtree. `name` gives the
/// parameter for the loop at a depth.
pub fn fold(tree: &Tree, name: &dyn Fn(usize) -> String) -> Result<(Tree, Vec<Folded>)> {
    let mut folder = Folder {
        name,
        outer: Vec::new(),
        found: Vec::new(),
    };
    Ok((folder.fold(tree)?, folder.found))
}

struct Folder<'a> {
    name: &'a dyn Fn(usize) -> String,
    outer: Vec<&'a Loop>,
    found: Vec<Folded>,
}

impl<'a> Folder<'a> {
    fn fold(&mut self, tree: &'a Tree) -> Result<Tree> {
        let is_in_tile = self
            .outer
            .last()
            .is_some_and(|around| !matches!(around.role, Role::Points | Role::Unrolled));
        Ok(match tree {
            Tree::Mark(mark, body) => self.leaf(Some(mark.clone()), body)?,
            Tree::Loop(around, body)
                if !is_in_tile || matches!(around.role, Role::Tiles(_) | Role::Wavefronts) =>
            {
                self.outer.push(around);
                let inside = body.statements();
                let body = self.fold(body)?;
                let mut around = around.clone();
                self.outer.pop();
                around.iteration.retain(|id, _| inside.contains(id));
                for leaf in body
                    .leaves()
                    .into_iter()
                    .filter(|leaf| number(leaf).is_some())
                {
                    around.iteration.insert(
                        leaf.statement,
                        PwAff::coordinate(&leaf.instances.space()?, self.outer.len())?,
                    );
                }
                around.around(body)
            }
            _ if is_in_tile => self.leaf(None, tree)?,
            Tree::Leaf(_) => tree.clone(),
            _ => Tree::Sequence(
                tree.children()
                    .iter()
                    .map(|child| self.fold(child))
                    .try_collect()?,
            ),
        })
    }

    fn leaf(&mut self, mark: Option<Mark>, body: &Tree) -> Result<Tree> {
        let names = (0..self.outer.len()).map(self.name).collect_vec();
        let mut shadow = Space::anonymous(names.len())?.empty()?;
        let here = index::point(&shadow, &names)?.range()?;
        let body = body.filter(&mut |leaf| {
            let iterations = leaf.iterations(self.outer.iter().copied())?;
            shadow = shadow
                .union(&iterations.range()?.remove_divs()?)?
                .coalesce()?;
            Ok(Some(
                iterations
                    .intersect_range(&here)?
                    .domain()?
                    .detect_equalities()?
                    .coalesce()?,
            ))
        })?;
        let hull = shadow.remove_divs()?.hull()?;
        let context = hull.bind_leading(&names)?.params()?;
        let instances = if hull.is_bounded()? { hull } else { shadow }.with_name("Folded")?;
        let point_loops = self
            .outer
            .iter()
            .filter(|around| around.role == Role::Points)
            .count();
        let (body, prelude) = match (self.outer.last().map(|around| around.role), names.last()) {
            (Some(Role::Interleaved(rows)), Some(group)) => {
                separate_full(&body, rows, group)?.unwrap_or((body, Code::default()))
            }
            _ => (body, Code::default()),
        };
        let outer = self.outer.iter().copied().cloned().collect();
        self.found.push(Folded {
            mark,
            body,
            names,
            context,
            point_loops,
            outer,
            prelude,
        });
        Ok(Tree::Leaf(Leaf {
            statement: StatementId(FIRST + self.found.len() - 1),
            instances,
        }))
    }
}

/// Splits the columns of a group of interleaved rows into those before, among and after the ones
/// that have all rows, and unrolls the rows of the latter. The order stays the same.
fn separate_full(group: &Tree, count: i64, name: &str) -> Result<Option<(Tree, Code)>> {
    let Tree::Loop(columns, inner) = group else {
        return Ok(None);
    };
    let Tree::Loop(rows, body) = &**inner else {
        return Ok(None);
    };
    let line = Space::anonymous(1)?;
    let parameter = |name: &str| PwAff::parameter(&Space::unit()?, name);
    let first = parameter(name)?.scale(count)?;
    let all_rows = Range {
        last: first.plus(count - 1)?,
        first,
    };
    let mut full = line.universe()?;
    let mut others = line.empty()?;
    let wide = body.filter(&mut |leaf| {
        let own = full_columns(leaf, [columns, rows], &all_rows)?;
        if own.is_empty()? {
            others = others.union(&leaf.iterations([columns])?.range()?)?;
            return Ok(None);
        }
        full = full.intersect(&own)?;
        Ok(Some(leaf.instances.clone()))
    })?;
    // A statement that never has all rows, such as one on the diagonal, has to lie at the sides.
    if wide.is_empty() || !others.intersect(&full)?.is_empty()? {
        return Ok(None);
    }
    let Some(bounds) = Node::scan_polyhedron(&full, &[LEFT.to_owned()])? else {
        return Ok(None);
    };
    let (test, bounds) = if let Node::If {
        condition, then, ..
    } = &bounds
    {
        (index::to_c(condition), &**then)
    } else {
        ("1".to_owned(), &bounds)
    };
    let Node::For {
        first, condition, ..
    } = bounds
    else {
        return Ok(None);
    };
    let Some(last) = condition.last_value(LEFT) else {
        return Ok(None);
    };
    let mut prelude = Code::default();
    prelude.comment("The columns that have all rows.");
    prelude.line(format!("const long {LEFT} = {};", index::to_c(first)));
    prelude.line(format!(
        "const long {RIGHT} = {test} ? tw_max({LEFT} - 1, {}) : {LEFT} - 1;",
        index::to_c(&last)
    ));

    let column = PwAff::coordinate(&line, 0)?;
    let middle = Range {
        first: parameter(LEFT)?,
        last: parameter(RIGHT)?,
    };
    let side = |wanted: Set| {
        group.filter(&mut |leaf| {
            Ok(Some(
                leaf.iterations([columns])?
                    .intersect_range(&wanted)?
                    .domain()?,
            ))
        })
    };
    let block = middle
        .constrain(&line, 0)?
        .flat_product(&all_rows.constrain(&line, 0)?)?;
    let unrolled = columns
        .clone()
        .around(
            Loop {
                role: Role::Unrolled,
                ..rows.clone()
            }
            .around(wide),
        )
        .filter(&mut |leaf| {
            let plane = Leaf {
                instances: leaf.instances.affine_hull()?,
                ..leaf.clone()
            };
            Ok(Some(
                plane
                    .iterations([columns, rows])?
                    .intersect_range(&block)?
                    .domain()?,
            ))
        })?;
    let before = side(column.lt_set(&middle.first.on(&line)?)?)?;
    let after = side(middle.last.on(&line)?.lt_set(&column)?)?;
    Ok(Some((Tree::sequence([before, unrolled, after]), prelude)))
}

/// `{ column : the leaf has an instance in each of the rows }`; empty unless its iterations are convex and one to one.
fn full_columns(leaf: &Leaf, loops: [&Loop; 2], rows: &Range) -> Result<Set> {
    let points = leaf.iterations(loops)?.range()?;
    let plane = Leaf {
        instances: leaf.instances.affine_hull()?,
        ..leaf.clone()
    }
    .iterations(loops)?;
    let convex = points.remove_divs()?;
    if convex.piece_count()? != 1 || !convex.is_subset(&points)? || !plane.is_injective()? {
        return Ok(Space::anonymous(1)?.empty()?);
    }
    // A column that has the first and the last row has all between.
    let [first, last] = [&rows.first, &rows.last].map(|row| {
        let at = Range {
            first: row.clone(),
            last: row.clone(),
        }
        .constrain(&convex.space()?, 1)?;
        Result::Ok(convex.intersect(&at)?.project_out(Dim::Set, 1, 1)?)
    });
    Ok(first?.intersect(&last?)?)
}
