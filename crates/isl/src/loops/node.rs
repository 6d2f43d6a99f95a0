//! The nodes and expressions of generated loops.

use crate::binding::Current;
use crate::objects::Id;
use crate::{Error, Result};

object!(
    /// A loop, a condition, a block, a mark or a statement. A method of another kind of node fails.
    ///
    /// ```
    /// use tilewright_isl::loops::{Builder, Kind};
    ///
    /// let node = Builder::new().scan_map(&"[N] -> { S[i] -> [i] : 2 <= i < N }".parse()?)?;
    /// assert_eq!((node.kind()?, node.first()?.to_c()?), (Kind::For, "2".to_owned()));
    /// assert_eq!(node.body()?.to_c()?, "S(c0);\n");
    /// assert!(node.expr().is_err());
    /// # Ok::<(), tilewright_isl::Error>(())
    /// ```
    pub Node, isl_ast_node_free, isl_ast_node_copy
);
object!(
    /// An integer expression, a call or an access.
    ///
    /// ```
    /// use tilewright_isl::loops::Expr;
    ///
    /// let call = Expr::call("f", &[Expr::name("x")?, Expr::integer(3)?])?;
    /// assert_eq!((call.to_c()?, call.operand(2)?.to_c()?), ("f(x, 3)".to_owned(), "3".to_owned()));
    /// assert!(call.operand(3).is_err());
    /// # Ok::<(), tilewright_isl::Error>(())
    /// ```
    pub Expr, isl_ast_expr_free, isl_ast_expr_copy
);
object!(NodeList, isl_ast_node_list_free, isl_ast_node_list_copy);
object!(ExprList, isl_ast_expr_list_free, isl_ast_expr_list_copy);

/// What a [`Node`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A loop, perhaps of one iteration.
    For,
    /// A condition.
    If,
    /// Nodes in a row.
    Block,
    /// A schedule tree's mark.
    Mark,
    /// A statement.
    User,
}

methods!(Node {
    fn kind_number(keep self) -> usize = isl_ast_node_get_type;
    /// A loop's counter.
    pub fn iterator(keep self) -> Expr = isl_ast_node_for_get_iterator;
    /// The first value of a loop's counter.
    pub fn first(keep self) -> Expr = isl_ast_node_for_get_init;
    /// The test that lets a loop go on.
    pub fn condition(keep self) -> Expr = isl_ast_node_for_get_cond;
    /// What a loop adds to its counter.
    pub fn step(keep self) -> Expr = isl_ast_node_for_get_inc;
    /// What a loop repeats.
    pub fn body(keep self) -> Node = isl_ast_node_for_get_body;
    /// A statement's expression. Unless a closure replaced it, that is the call `S(coordinates)`.
    pub fn expr(keep self) -> Expr = isl_ast_node_user_get_expr;
});

methods!(Expr {
    /// The expression as C.
    pub fn to_c(keep self) -> String = isl_ast_expr_to_C_str;
    /// The number of an operation's operands. The first of a call or an access is its name.
    pub fn operand_count(keep self) -> usize = isl_ast_expr_op_get_n_arg;
    /// One of an operation's operands.
    pub fn operand(keep self, keep position: usize) -> Expr = isl_ast_expr_op_get_arg;
    fn applied_to(take self, take arguments: &ExprList) -> Expr = isl_ast_expr_call;
});

methods!(NodeList {
    fn with(take self, take node: &Node) -> NodeList = isl_ast_node_list_add;
    fn to_block(take self) -> Node = isl_ast_node_block_from_children;
});

methods!(ExprList {
    fn with(take self, take expr: &Expr) -> ExprList = isl_ast_expr_list_add;
});

impl Node {
    /// The statement `expr;`.
    pub fn user(expr: &Expr) -> Result<Node> {
        call!(isl_ast_node_user_from_expr(take expr: &Expr) -> Node)
    }

    /// The nodes, one after another.
    pub fn block(nodes: &[Node]) -> Result<Node> {
        let empty =
            call!(isl_ast_node_list_alloc(keep Current: Current, keep 0: usize) -> NodeList)?;
        nodes
            .iter()
            .try_fold(empty, |list, node| list.with(node))?
            .to_block()
    }

    /// Which methods apply.
    pub fn kind(&self) -> Result<Kind> {
        // From `enum isl_ast_node_type`.
        match self.kind_number()? {
            1 => Ok(Kind::For),
            2 => Ok(Kind::If),
            3 => Ok(Kind::Block),
            4 => Ok(Kind::Mark),
            5 => Ok(Kind::User),
            _ => Err(Error::Failed("a node is of an unknown kind".to_owned())),
        }
    }
}

impl Expr {
    /// A variable, printed as `name` stands.
    pub fn name(name: &str) -> Result<Expr> {
        let id = &Id::new(name)?;
        call!(isl_ast_expr_from_id(take id: &Id) -> Expr)
    }

    /// A constant.
    pub fn integer(value: i64) -> Result<Expr> {
        call!(isl_ast_expr_from_val(take value: i64) -> Expr)
    }

    /// `function(arguments)`.
    pub fn call(function: &str, arguments: &[Expr]) -> Result<Expr> {
        let empty =
            call!(isl_ast_expr_list_alloc(keep Current: Current, keep 0: usize) -> ExprList)?;
        Expr::name(function)?.applied_to(
            &arguments
                .iter()
                .try_fold(empty, |list, expr| list.with(expr))?,
        )
    }
}
