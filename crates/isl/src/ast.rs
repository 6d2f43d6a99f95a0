//! Loops that scan a schedule, as plain values.

use crate::binding::Current;
use crate::schedule::set_option;
use crate::space::Id;
use crate::{Error, PwAff, Result, Schedule, Set, audit};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Node {
    Block(Vec<Node>),
    /// `for (iterator = first; condition; iterator += step) body`.
    For {
        iterator: String,
        first: Expr,
        condition: Expr,
        step: i64,
        body: Box<Node>,
    },
    /// A loop of one iteration.
    Let {
        iterator: String,
        value: Expr,
        body: Box<Node>,
    },
    If {
        condition: Expr,
        then: Box<Node>,
        otherwise: Option<Box<Node>>,
    },
    /// The instance `name[coordinates]`.
    Instance {
        name: String,
        coordinates: Vec<Expr>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Expr {
    Integer(i64),
    Name(String),
    Apply(Operator, Vec<Expr>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    And,
    Or,
    Max,
    Min,
    Negate,
    Add,
    Subtract,
    Multiply,
    /// A division that is exact or has a dividend that is not negative.
    Divide,
    FloorDivide,
    /// A remainder for which C's `%` serves.
    Remainder,
    Select,
    Equal,
    LessOrEqual,
    Less,
    GreaterOrEqual,
    Greater,
}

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
        let empty = call!(isl_id_list_alloc(keep Current: Current, keep 0: usize) -> IdList)?;
        let names = (0..iterators.len()).try_fold(empty, |list, depth| {
            list.with(&Id::new(&format!("#{depth}"))?)
        })?;
        let mut node = Build::new(context)?
            .with_iterators(&names)?
            .scan(schedule)?
            .to_node()?;
        audit::loops(&node, &schedule.instances()?, context)?;
        node.rename(iterators, &[]);
        Ok(node)
    }

    /// The same loops as values, without their marks.
    pub(crate) fn of(node: &crate::loops::Node) -> Result<Node> {
        call!(isl_ast_node_copy(keep node: &crate::loops::Node) -> RawNode)?.to_node()
    }

    /// isl sometimes adds a loop, and names it without regard to ours. `scope` has the new names.
    fn rename(&mut self, iterators: &[String], scope: &[(String, String)]) {
        let mut inner = scope.to_vec();
        if let Node::For { iterator, .. } | Node::Let { iterator, .. } = self {
            let ours = iterator
                .strip_prefix('#')
                .and_then(|depth| iterators.get(depth.parse::<usize>().ok()?));
            let name = ours.cloned().unwrap_or_else(|| {
                format!(
                    "{}_shift{}",
                    iterators.first().map_or("c", String::as_str),
                    scope.len()
                )
            });
            inner.insert(0, (std::mem::replace(iterator, name.clone()), name));
        }
        let (expressions, children): (Vec<&mut Expr>, Vec<&mut Node>) = match self {
            Node::Block(nodes) => (Vec::new(), nodes.iter_mut().collect()),
            Node::For {
                first,
                condition,
                body,
                ..
            } => (vec![first, condition], vec![body]),
            Node::Let { value, body, .. } => (vec![value], vec![body]),
            Node::If {
                condition,
                then,
                otherwise,
            } => (
                vec![condition],
                [Some(&mut **then), otherwise.as_deref_mut()]
                    .into_iter()
                    .flatten()
                    .collect(),
            ),
            Node::Instance { coordinates, .. } => (coordinates.iter_mut().collect(), Vec::new()),
        };
        expressions.into_iter().for_each(|expr| {
            *expr = expr.substitute(&|name| {
                inner
                    .iter()
                    .find(|(old, _)| old == name)
                    .map(|(_, new)| Expr::Name(new.clone()))
            })
        });
        children
            .into_iter()
            .for_each(|child| child.rename(iterators, &inner));
    }

    pub fn children(&self) -> Vec<&Node> {
        match self {
            Node::Block(nodes) => nodes.iter().collect(),
            Node::For { body, .. } | Node::Let { body, .. } => vec![body],
            Node::If {
                then, otherwise, ..
            } => [Some(&**then), otherwise.as_deref()]
                .into_iter()
                .flatten()
                .collect(),
            Node::Instance { .. } => Vec::new(),
        }
    }

    /// The name of the first instance below this node.
    pub fn first_instance(&self) -> Option<&str> {
        match self {
            Node::Instance { name, .. } => Some(name),
            _ => self.children().into_iter().find_map(Node::first_instance),
        }
    }

    pub fn has_loop(&self) -> bool {
        matches!(self, Node::For { .. }) || self.children().into_iter().any(Node::has_loop)
    }
}

impl Expr {
    /// The expression with each name replaced by its value, if it has one.
    pub fn substitute(&self, value: &dyn Fn(&str) -> Option<Expr>) -> Expr {
        match self {
            Expr::Name(name) => value(name).unwrap_or_else(|| self.clone()),
            Expr::Apply(operator, operands) => Expr::Apply(
                *operator,
                operands.iter().map(|it| it.substitute(value)).collect(),
            ),
            Expr::Integer(_) => self.clone(),
        }
    }

    /// The bound of a loop whose condition this is, if it is a plain upper bound.
    pub fn last_value(&self, iterator: &str) -> Option<Expr> {
        let Expr::Apply(operator, operands) = self else {
            return None;
        };
        match (operator, &operands[..]) {
            (Operator::LessOrEqual, [Expr::Name(name), bound]) if name == iterator => {
                Some(bound.clone())
            }
            (Operator::Less, [Expr::Name(name), bound]) if name == iterator => Some(Expr::Apply(
                Operator::Add,
                vec![bound.clone(), Expr::Integer(-1)],
            )),
            _ => None,
        }
    }

    /// An expression for a function of the parameters, right where it is defined in `context`.
    pub fn of_function(function: &PwAff, context: &Set) -> Result<Expr> {
        let expr = Build::new(context)?.function(function)?.to_expr()?;
        audit::function(&expr, function, context).map(|()| expr)
    }

    /// The same, simplified by all that `domain` says and right only there. `context` is a plainer superset of it.
    pub fn of_function_on(function: &PwAff, domain: &Set, context: &Set) -> Result<Expr> {
        let expr = Build::new(context)?
            .function(&function.gist(domain)?)?
            .to_expr()?;
        audit::function(&expr, function, domain).map(|()| expr)
    }

    /// A test for a set of parameter values, right inside `context`.
    pub fn of_condition(set: &Set, context: &Set) -> Result<Expr> {
        let test = Build::new(context)?.condition(set)?.to_expr()?;
        audit::condition(&test, set, context).map(|()| test)
    }
}

impl RawNode {
    fn to_node(&self) -> Result<Node> {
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
