//! Having isl generate loops and expressions, and copying them into plain values.
//!
//! Whatever is generated here goes through `audit` before it is returned.

use super::{Expr, Node, Operator, audit};
use crate::binding::Current;
use crate::objects::Id;
use crate::{Error, PwAff, Result, Schedule, Set};

object!(Build, isl_ast_build_free, isl_ast_build_copy);
object!(RawNode, isl_ast_node_free, isl_ast_node_copy);
object!(RawExpr, isl_ast_expr_free, isl_ast_expr_copy);
object!(NodeList, isl_ast_node_list_free, isl_ast_node_list_copy);
object!(IdList, isl_id_list_free, isl_id_list_copy);

methods!(Build {
    fn with_iterators(take self, take names: &IdList) -> Build = isl_ast_build_set_iterators;
    fn scan(keep self, take schedule: &Schedule) -> RawNode = isl_ast_build_node_from_schedule;
    fn function(keep self, take function: &PwAff) -> RawExpr = isl_ast_build_expr_from_pw_aff;
    fn condition(keep self, take set: &Set) -> RawExpr = isl_ast_build_expr_from_set;
});

methods!(IdList {
    fn with(take self, take id: &Id) -> IdList = isl_id_list_add;
});

parts!(NodeList {
    fn nodes -> RawNode = isl_ast_node_list_foreach;
});

methods!(RawNode {
    fn kind(keep self) -> usize = isl_ast_node_get_type;
    fn iterator(keep self) -> RawExpr = isl_ast_node_for_get_iterator;
    fn first(keep self) -> RawExpr = isl_ast_node_for_get_init;
    fn test(keep self) -> RawExpr = isl_ast_node_for_get_cond;
    fn step(keep self) -> RawExpr = isl_ast_node_for_get_inc;
    fn body(keep self) -> RawNode = isl_ast_node_for_get_body;
    fn is_degenerate(keep self) -> bool = isl_ast_node_for_is_degenerate;
    fn condition(keep self) -> RawExpr = isl_ast_node_if_get_cond;
    fn then(keep self) -> RawNode = isl_ast_node_if_get_then_node;
    fn has_otherwise(keep self) -> bool = isl_ast_node_if_has_else_node;
    fn otherwise(keep self) -> RawNode = isl_ast_node_if_get_else_node;
    fn children(keep self) -> NodeList = isl_ast_node_block_get_children;
    fn marked(keep self) -> RawNode = isl_ast_node_mark_get_node;
    fn call(keep self) -> RawExpr = isl_ast_node_user_get_expr;
});

methods!(RawExpr {
    fn kind(keep self) -> usize = isl_ast_expr_get_type;
    fn id(keep self) -> Id = isl_ast_expr_id_get_id;
    fn integer(keep self) -> i64 = isl_ast_expr_int_get_val;
    fn operator(keep self) -> usize = isl_ast_expr_op_get_type;
    fn operand_count(keep self) -> usize = isl_ast_expr_op_get_n_arg;
    fn operand(keep self, keep position: usize) -> RawExpr = isl_ast_expr_op_get_arg;
});

impl Build {
    fn new(context: &Set) -> Result<Build> {
        set_option!(isl_options_set_ast_build_detect_min_max, 1);
        // OpenMP wants one comparison as a loop's condition.
        set_option!(isl_options_set_ast_build_atomic_upper_bound, 1);
        call!(isl_ast_build_from_context(take context: &Set) -> Build)
    }
}

impl Node {
    /// Loops that run the schedule's instances in order, for parameter values in `context`.
    /// The loop of the schedule's `d`-th dimension counts with `iterators[d]`.
    pub fn scan(schedule: &Schedule, context: &Set, iterators: &[String]) -> Result<Node> {
        // isl gets the names `#0`, `#1`, .., which no parameter has and no loop that it adds.
        let mut names = call!(isl_id_list_alloc(keep Current: Current, keep 0: usize) -> IdList)?;
        for depth in 0..iterators.len() {
            names = names.with(&Id::new(&format!("#{depth}"))?)?;
        }
        let build = Build::new(context)?.with_iterators(&names)?;
        let mut node = build.scan(schedule)?.to_node()?;
        audit::loops(&node, &schedule.instances()?, context)?;
        let mut renaming = Renaming {
            iterators,
            scope: Vec::new(),
        };
        renaming.node(&mut node);
        Ok(node)
    }

    /// The same loops as values, without their marks.
    pub(crate) fn of(node: &crate::loops::Node) -> Result<Node> {
        call!(isl_ast_node_copy(keep node: &crate::loops::Node) -> RawNode)?.to_node()
    }
}

/// Gives the counters `#0`, `#1`, .. the caller's names. isl sometimes adds a loop to shift
/// statements against each other, and that gets a name such as `c0_shift1`.
struct Renaming<'a> {
    iterators: &'a [String],
    /// The old and the new name of each counter around the current node, the innermost last.
    scope: Vec<(String, String)>,
}

impl Renaming<'_> {
    fn node(&mut self, node: &mut Node) {
        let outer_counters = self.scope.len();
        match node {
            Node::Block(nodes) => {
                for node in nodes {
                    self.node(node);
                }
            }
            Node::For {
                iterator,
                first,
                condition,
                body,
                ..
            } => {
                self.declare(iterator);
                self.expr(first);
                self.expr(condition);
                self.node(body);
            }
            Node::Let {
                iterator,
                value,
                body,
            } => {
                self.declare(iterator);
                self.expr(value);
                self.node(body);
            }
            Node::If {
                condition,
                then,
                otherwise,
            } => {
                self.expr(condition);
                self.node(then);
                if let Some(otherwise) = otherwise {
                    self.node(otherwise);
                }
            }
            Node::Instance { coordinates, .. } => {
                for coordinate in coordinates {
                    self.expr(coordinate);
                }
            }
        }
        self.scope.truncate(outer_counters);
    }

    fn declare(&mut self, counter: &mut String) {
        let depth: Option<usize> = counter
            .strip_prefix('#')
            .and_then(|digits| digits.parse().ok());
        let new = match depth.and_then(|depth| self.iterators.get(depth)) {
            Some(name) => name.clone(),
            None => {
                let stem = self.iterators.first().map_or("c", String::as_str);
                format!("{stem}_shift{}", self.scope.len())
            }
        };
        let old = std::mem::replace(counter, new.clone());
        self.scope.push((old, new));
    }

    fn expr(&self, expr: &mut Expr) {
        *expr = expr.substitute(&|name| {
            let (_, new) = self.scope.iter().rfind(|(old, _)| old == name)?;
            Some(Expr::Name(new.clone()))
        });
    }
}

impl Expr {
    /// An expression for a function of the parameters, right where it is defined in `context`.
    pub fn of_function(function: &PwAff, context: &Set) -> Result<Expr> {
        let expr = Build::new(context)?.function(function)?.to_expr()?;
        audit::function(&expr, function, context)?;
        Ok(expr)
    }

    /// The same, simplified by all that `domain` says and right only there. `context` is a plainer
    /// superset of it.
    pub fn of_function_on(function: &PwAff, domain: &Set, context: &Set) -> Result<Expr> {
        let expr = Build::new(context)?
            .function(&function.gist(domain)?)?
            .to_expr()?;
        audit::function(&expr, function, domain)?;
        Ok(expr)
    }

    /// A test for a set of parameter values, right inside `context`.
    pub fn of_condition(set: &Set, context: &Set) -> Result<Expr> {
        let test = Build::new(context)?.condition(set)?.to_expr()?;
        audit::condition(&test, set, context)?;
        Ok(test)
    }
}

impl RawNode {
    fn to_node(&self) -> Result<Node> {
        // From `enum isl_ast_node_type`.
        const FOR: usize = 1;
        const IF: usize = 2;
        const BLOCK: usize = 3;
        const MARK: usize = 4;
        const USER: usize = 5;
        Ok(match self.kind()? {
            FOR => {
                let iterator = self.iterator()?.name()?;
                let first = self.first()?.to_expr()?;
                let body = Box::new(self.body()?.to_node()?);
                if self.is_degenerate()? {
                    Node::Let {
                        iterator,
                        value: first,
                        body,
                    }
                } else {
                    Node::For {
                        iterator,
                        first,
                        condition: self.test()?.to_expr()?,
                        step: self.step()?.integer()?,
                        body,
                    }
                }
            }
            IF => Node::If {
                condition: self.condition()?.to_expr()?,
                then: Box::new(self.then()?.to_node()?),
                otherwise: if self.has_otherwise()? {
                    Some(Box::new(self.otherwise()?.to_node()?))
                } else {
                    None
                },
            },
            BLOCK => Node::Block(
                self.children()?
                    .nodes()?
                    .iter()
                    .map(RawNode::to_node)
                    .collect::<Result<_>>()?,
            ),
            MARK => self.marked()?.to_node()?,
            USER => {
                let call = self.call()?;
                Node::Instance {
                    name: call.operand(0)?.name()?,
                    coordinates: call.operands(1)?,
                }
            }
            _ => {
                return Err(Error::Failed(
                    "loops hold a node of an unexpected kind".to_owned(),
                ));
            }
        })
    }
}

impl RawExpr {
    fn name(&self) -> Result<String> {
        Ok(self.id()?.name()?.unwrap_or_default())
    }

    fn operands(&self, first: usize) -> Result<Vec<Expr>> {
        (first..self.operand_count()?)
            .map(|position| self.operand(position)?.to_expr())
            .collect()
    }

    fn to_expr(&self) -> Result<Expr> {
        use Operator::*;
        const ID: usize = 1;
        const INTEGER: usize = 2;
        /// In the order of `enum isl_ast_expr_op_type`.
        const OPERATORS: [Operator; 22] = [
            And,
            And,
            Or,
            Or,
            Max,
            Min,
            Negate,
            Add,
            Subtract,
            Multiply,
            Divide,
            FloorDivide,
            Divide,
            Remainder,
            Remainder,
            Select,
            Select,
            Equal,
            LessOrEqual,
            Less,
            GreaterOrEqual,
            Greater,
        ];
        match self.kind()? {
            ID => Ok(Expr::Name(self.name()?)),
            INTEGER => Ok(Expr::Integer(self.integer()?)),
            _ => match OPERATORS.get(self.operator()?) {
                Some(operator) => Ok(Expr::Apply(*operator, self.operands(0)?)),
                None => Err(Error::Failed(
                    "an expression has an unexpected operator".to_owned(),
                )),
            },
        }
    }
}
