//! Generating loops, with closures at the statements.

use std::cell::RefCell;
use std::ptr::null_mut;

use super::{Expr, Node};
use crate::ast::audit;
use crate::binding::{Argument, Current, Raw, Returned};
use crate::callback::Barrier;
use crate::objects::{Id, PwMultiAff};
use crate::{Error, Map, PwAff, Result, Schedule, Set, UnionMap, UnionSet, ast};

object!(Build, isl_ast_build_free, isl_ast_build_copy);
object!(IdList, isl_id_list_free, isl_id_list_copy);

methods!(Build {
    fn with_iterators(take self, take names: &IdList) -> Build = isl_ast_build_set_iterators;
    fn with_options(take self, take options: &UnionMap) -> Build = isl_ast_build_set_options;
    fn restrict(take self, take context: &Set) -> Build = isl_ast_build_restrict;
    fn scan_tree(keep self, take schedule: &Schedule) -> Node = isl_ast_build_node_from_schedule;
    fn scan_map(keep self, take schedule: &UnionMap) -> Node = isl_ast_build_node_from_schedule_map;
    fn schedule(keep self) -> UnionMap = isl_ast_build_get_schedule;
    fn value(keep self, take function: &PwAff) -> Expr = isl_ast_build_expr_from_pw_aff;
    fn access(keep self, take function: &PwMultiAff) -> Expr = isl_ast_build_access_from_pw_multi_aff;
});

methods!(IdList {
    fn with(take self, take id: &Id) -> IdList = isl_id_list_add;
});

/// The place in the generated loops at which a closure is called.
///
/// ```
/// use tilewright_isl::loops::{Builder, Expr, Node};
///
/// let twice = "{ S[i] -> [(2i)] }".parse()?;
/// let loops = Builder::new()
///     .at_statement(|_, site| Node::user(&Expr::call("visit", &[site.value(&twice)?])?))
///     .scan_map(&"{ S[i] -> [i + 1] : 0 <= i < 9 }".parse()?)?;
/// assert!(loops.to_c()?.contains("visit(2 * c0 - 2);"));
/// # Ok::<(), tilewright_isl::Error>(())
/// ```
pub struct Site {
    build: Build,
}

impl Site {
    /// `{ instance -> iteration of the loops around }`, for the instances that run here.
    pub fn schedule(&self) -> Result<UnionMap> {
        self.build.schedule()
    }

    /// The element that `{ instance -> element }` names here, in terms of the generated iterators.
    pub fn access(&self, relation: &Map) -> Result<Expr> {
        self.build.access(&self.of_iteration(relation)?)
    }

    /// The value of a function of the instance, in terms of the generated iterators.
    pub fn value(&self, function: &PwAff) -> Result<Expr> {
        self.build
            .value(&self.of_iteration(&function.to_map()?)?.at(0)?)
    }

    /// `{ iteration -> relation(x) : x runs here in that iteration }`.
    fn of_iteration(&self, relation: &Map) -> Result<PwMultiAff> {
        match &self
            .schedule()?
            .reverse()?
            .apply_range(&relation.to_union()?)?
            .maps()?[..]
        {
            [map] => call!(isl_pw_multi_aff_from_map(take map: &Map) -> PwMultiAff),
            _ => Err(Error::Failed(format!(
                "no instance of {} runs here",
                relation.space()?.domain()?
            ))),
        }
    }
}

type AtStatement<'a> = Box<dyn FnMut(Node, &Site) -> Result<Node> + 'a>;
type CreateLeaf<'a> = Box<dyn FnMut(&Site) -> Result<Node> + 'a>;

/// Generates the loops that scan a schedule.
///
/// ```
/// use tilewright_isl::loops::Builder;
///
/// let loops = Builder::new()
///     .context(&"[N] -> { : N <= 100 }".parse()?)
///     .iterators(["i"])
///     .scan_map(&"[N] -> { S[i] -> [i] : 0 <= i < N and i < 200 }".parse()?)?;
/// assert_eq!(loops.to_c()?, "for (int i = 0; i < N; i += 1)\n  S(i);\n");
/// # Ok::<(), tilewright_isl::Error>(())
/// ```
#[derive(Default)]
pub struct Builder<'a> {
    outer: Option<&'a Site>,
    context: Option<Set>,
    iterators: Vec<String>,
    options: Option<UnionMap>,
    at_statement: Option<RefCell<AtStatement<'a>>>,
    create_leaf: Option<RefCell<CreateLeaf<'a>>>,
    barrier: Barrier,
}

impl<'a> Builder<'a> {
    /// For outermost loops that are right at all parameter values.
    pub fn new() -> Self {
        Self::default()
    }

    /// For loops inside those around `site`. They scan the instances that run there.
    pub fn inside(site: &'a Site) -> Self {
        Builder {
            outer: Some(site),
            ..Self::default()
        }
    }

    /// The loops need only be right for these parameter values.
    pub fn context(self, context: &Set) -> Self {
        Builder {
            context: Some(context.clone()),
            ..self
        }
    }

    /// Names the counters, outermost first. Any others are `c0`, `c1`, .. by their depth.
    pub fn iterators(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Builder {
            iterators: names.into_iter().map(Into::into).collect(),
            ..self
        }
    }

    /// A schedule map's options, such as `{ [i, j] -> unroll[1] }`. A tree carries its own.
    pub fn options(self, options: &UnionMap) -> Self {
        Builder {
            options: Some(options.clone()),
            ..self
        }
    }

    /// Replaces each statement's node by what `change` makes of it.
    pub fn at_statement(self, change: impl FnMut(Node, &Site) -> Result<Node> + 'a) -> Self {
        Builder {
            at_statement: Some(RefCell::new(Box::new(change))),
            ..self
        }
    }

    /// Has `create` make the node for all instances that share one time.
    ///
    /// ```
    /// use tilewright_isl::loops::Builder;
    ///
    /// let inner = "{ S[i, j] -> [-j] }".parse()?;
    /// let loops = Builder::new()
    ///     .create_leaf(|site| Builder::inside(site).scan_map(&inner))
    ///     .scan_map(&"{ S[i, j] -> [i] : 0 <= i, j < 4 }".parse()?)?;
    /// assert!(loops.to_c()?.contains("S(c0, -c1);"));
    /// # Ok::<(), tilewright_isl::Error>(())
    /// ```
    pub fn create_leaf(self, create: impl FnMut(&Site) -> Result<Node> + 'a) -> Self {
        Builder {
            create_leaf: Some(RefCell::new(Box::new(create))),
            ..self
        }
    }

    /// Loops that run the domain of `{ instance -> time }` in the lexicographic order of the times.
    pub fn scan_map(self, schedule: &UnionMap) -> Result<Node> {
        if let Some(options) = &self.options {
            let context = self.context_or_always()?;
            super::options::refuse_long_unrolling(&schedule.intersect_params(&context)?, options)?;
        }
        match self.outer {
            Some(site) => {
                self.scan(|build| build.scan_map(&site.schedule()?.range_product(schedule)?))
            }
            None => self.audited(
                self.scan(|build| build.scan_map(schedule))?,
                &schedule.domain()?,
            ),
        }
    }

    /// Loops that run a schedule tree. These cannot be [`Builder::inside`] others.
    pub fn scan_tree(self, schedule: &Schedule) -> Result<Node> {
        if self.outer.is_some() {
            let message = "only a schedule map can be scanned inside other loops";
            return Err(Error::Failed(message.to_owned()));
        }
        let node = self.scan(|build| build.scan_tree(schedule))?;
        // With these nodes, a tree's root does not tell what runs.
        let text = schedule.to_string();
        let keys = ["context:", "guard:", "extension:", "expansion:"];
        if keys.iter().any(|key| text.contains(key)) {
            return Ok(node);
        }
        self.audited(node, &schedule.instances()?)
    }

    /// Fails if the loops run other `instances`. Loops with closures are not checked, since
    /// a closure may put anything in the place of a statement.
    fn audited(&self, node: Node, instances: &UnionSet) -> Result<Node> {
        if self.at_statement.is_none() && self.create_leaf.is_none() {
            let context = self.context_or_always()?;
            audit::loops(&ast::Node::of(&node)?, instances, &context)?;
        }
        Ok(node)
    }

    fn scan(&self, scan: impl FnOnce(&Build) -> Result<Node>) -> Result<Node> {
        set_option!(isl_options_set_ast_build_detect_min_max, 1);
        let build = self.with_closures(&self.build()?)?;
        // Without grouping, isl may hand statements that share a time to different leaves.
        let was_grouping =
            call!(isl_options_get_ast_build_group_coscheduled(keep Current: Current) -> usize)?;
        set_option!(
            isl_options_set_ast_build_group_coscheduled,
            usize::from(self.create_leaf.is_some())
        );
        let node = scan(&build);
        set_option!(isl_options_set_ast_build_group_coscheduled, was_grouping);
        self.barrier.finish(node)
    }

    fn context_or_always(&self) -> Result<Set> {
        self.context.clone().map_or_else(Set::always, Ok)
    }

    fn build(&self) -> Result<Build> {
        let context = &self.context_or_always()?;
        let mut build = match self.outer {
            Some(site) if self.context.is_none() => site.build.clone(),
            Some(site) => site.build.restrict(context)?,
            None => call!(isl_ast_build_from_context(take context: &Set) -> Build)?,
        };
        if !self.iterators.is_empty() {
            let mut names =
                call!(isl_id_list_alloc(keep Current: Current, keep 0: usize) -> IdList)?;
            for name in &self.iterators {
                names = names.with(&Id::new(name)?)?;
            }
            build = build.with_iterators(&names)?;
        }
        if let Some(options) = &self.options {
            build = build.with_options(options)?;
        }
        Ok(build)
    }

    /// Sets both callbacks, so that none is inherited from the loops outside.
    fn with_closures(&self, build: &Build) -> Result<Build> {
        type Statement = unsafe extern "C" fn(Raw, Raw, Raw) -> Raw;
        type Leaf = unsafe extern "C" fn(Raw, Raw) -> Raw;
        unsafe extern "C" {
            fn isl_ast_build_set_at_each_domain(
                build: Raw,
                each: Option<Statement>,
                user: Raw,
            ) -> Raw;
            fn isl_ast_build_set_create_leaf(build: Raw, each: Option<Leaf>, user: Raw) -> Raw;
        }
        let user = (&raw const *self).cast_mut().cast();
        let statement = self.at_statement.as_ref().map(|_| statement as Statement);
        let leaf = self.create_leaf.as_ref().map(|_| leaf as Leaf);
        // SAFETY: the result generates loops only in `scan`, while `self` is borrowed.
        unsafe {
            let build = isl_ast_build_set_at_each_domain(<&Build>::take(&build), statement, user);
            Build::adopt(isl_ast_build_set_create_leaf(build, leaf, user))
        }
    }

    /// Runs a closure, and gives its node to isl.
    fn run_closure(&self, closure: impl FnOnce() -> Result<Node>) -> Raw {
        self.barrier
            .run(closure)
            .map_or(null_mut(), |node| <&Node>::take(&&node))
    }
}

unsafe extern "C" fn statement(node: Raw, build: Raw, user: Raw) -> Raw {
    // SAFETY: `user` is the builder. isl gives the node and lends the build.
    let (builder, node, build) = unsafe {
        (
            &*user.cast::<Builder>(),
            Node::adopt(node),
            Build::adopt(isl_ast_build_copy(build)),
        )
    };
    builder.run_closure(|| match &builder.at_statement {
        Some(change) => change.borrow_mut()(node?, &Site { build: build? }),
        None => node,
    })
}

unsafe extern "C" fn leaf(build: Raw, user: Raw) -> Raw {
    // SAFETY: `user` is the builder, and isl gives the build.
    let (builder, build) = unsafe { (&*user.cast::<Builder>(), Build::adopt(build)) };
    builder.run_closure(|| match &builder.create_leaf {
        Some(create) => create.borrow_mut()(&Site { build: build? }),
        None => Node::block(&[]),
    })
}

unsafe extern "C" {
    fn isl_ast_build_copy(build: Raw) -> Raw;
}
