//! Conditions on data as selects, so that a loop has no branch and can run in vectors.
//!
//! Both ways are computed, each into variables of its own, and the condition then picks one:
//!
//! ```c
//! if (x[i] > 0) y[i] = 1 / x[i]; else y[i] = 0;
//!
//! tw_taken0 = x[i] > 0;
//! if (TW_SPECULATE(tw_taken0))  tw_then1 = 1 / x[i];
//! if (TW_SPECULATE(!tw_taken0)) tw_else2 = 0;
//! y[i] = tw_select_double(tw_taken0, tw_then1, tw_else2);
//! ```
//!
//! This is *if-conversion* (Allen, Kennedy, Porterfield and Warren, "Conversion of control
//! dependence to data dependence", 1983). It is done only where the way not taken is cheap and can
//! do no harm: it reads elements that exist, and stores nothing in the user's arrays that the other
//! way does not.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use tilewright_model::{
    Access, ArrayId, BinaryOp, Body, Expr, ExprKind, Leaf, Operand, Result, Scop, Span, Stmt,
    Storage, Type, UnaryOp,
};

use crate::body::Variable;

type Term = Expr<Operand>;

/// The functions that are one instruction on vectors, or a few.
const CHEAP_CALLS: &str = "sqrt sqrtf fabs fabsf tw_fmin tw_fminf tw_fmax tw_fmaxf tw_select_int \
    tw_select_long tw_select_float tw_select_double TW_BOTH TW_EITHER TW_SPECULATE";

/// A statement's body with selects.
pub struct Converted {
    pub body: Body,
    /// The variables that were added. The body names them as accesses after the statement's own.
    pub variables: Vec<Variable>,
}

/// `reduced` holds the arrays into which the leaf's innermost loop reduces.
pub fn convert(scop: &Scop, leaf: &Leaf, reduced: &[ArrayId]) -> Result<Converted> {
    let statement = &scop[leaf.statement];
    let mut converter = Converter {
        scop,
        accesses: &statement.accesses,
        original: &statement.body,
        reduced,
        is_readable: Vec::new(),
        variables: Vec::new(),
    };
    for access in &statement.accesses {
        converter
            .is_readable
            .push(is_always_readable(scop, leaf, access)?);
    }
    Ok(Converted {
        body: converter.block(&statement.body),
        variables: converter.variables,
    })
}

/// Whether each instance of the leaf may read the element, whatever the data are.
fn is_always_readable(scop: &Scop, leaf: &Leaf, access: &Access) -> Result<bool> {
    if access.subscripts.is_empty() {
        return Ok(true);
    }
    if !access.is_affine() || !leaf.instances.is_subset(&access.relation.domain()?)? {
        return Ok(false);
    }
    Ok(!access.conditional || scop.surely_has(access)?)
}

struct Converter<'a> {
    scop: &'a Scop,
    accesses: &'a [Access],
    original: &'a [Stmt<Operand>],
    reduced: &'a [ArrayId],
    /// For each access, whether the way not taken may read it.
    is_readable: Vec<bool>,
    variables: Vec<Variable>,
}

/// One way of an `if`, which writes variables of its own in place of its targets.
struct Way {
    body: Body,
    /// The variable for each target, by the position of the target's access.
    results: BTreeMap<usize, Term>,
}

impl Converter<'_> {
    fn block(&mut self, body: &[Stmt<Operand>]) -> Body {
        let mut converted = Body::new();
        for statement in body {
            match statement {
                Stmt::Expr(term) => converted.push(Stmt::Expr(self.term(term))),
                Stmt::If {
                    condition,
                    then,
                    otherwise,
                } => converted.extend(self.conditional(condition, then, otherwise)),
                Stmt::For { .. } | Stmt::When(..) => converted.push(statement.clone()),
            }
        }
        converted
    }

    /// The term with selects for `?:`, `&&` and `||`, and our own `fmin` and `fmax`.
    fn term(&self, term: &Term) -> Term {
        if term.leaf().is_some() {
            return term.clone();
        }
        let Ok(term) = term.with_operands(|operand| Ok::<_, Infallible>(self.term(operand)));
        let operands = term.operands().to_vec();
        let lazy_operands = operands.get(1..).unwrap_or_default();
        let may_speculate = || {
            lazy_operands
                .iter()
                .all(|operand| self.is_harmless(operand))
                && lazy_operands
                    .iter()
                    .any(|operand| self.needs_branch(operand, &operands[0]))
        };
        let function = match &term.kind {
            ExprKind::Call(name, _) if ["fmin", "fmax", "fminf", "fmaxf"].contains(&&**name) => {
                format!("tw_{name}")
            }
            ExprKind::Binary(BinaryOp::And, _) if may_speculate() => "TW_BOTH".to_owned(),
            ExprKind::Binary(BinaryOp::Or, _) if may_speculate() => "TW_EITHER".to_owned(),
            ExprKind::Conditional(parts) if has_select(term.ty) && may_speculate() => {
                return select(truth(&parts[0]), &parts[1], &parts[2], term.ty);
            }
            _ => return term,
        };
        Term::new(ExprKind::Call(function, operands), term.ty, term.span)
    }

    /// Whether the C compiler would not dare to compute the term regardless of `condition`.
    fn needs_branch(&self, term: &Term, condition: &Term) -> bool {
        term.walk().any(|part| match &part.kind {
            ExprKind::Leaf(load @ Operand::Access(position)) => {
                let is_loaded_anyway = condition.leaves().any(|leaf| leaf == load);
                !is_loaded_anyway && !self.accesses[*position].subscripts.is_empty()
            }
            ExprKind::Binary(_, pair) => !pair[0].ty.is_integer(),
            ExprKind::Call(..) => true,
            _ => false,
        })
    }

    /// Whether the term has no effect, and is cheap and cannot fail on any data.
    fn is_harmless(&self, term: &Term) -> bool {
        let is_harmless_itself = match &term.kind {
            ExprKind::Integer(_) | ExprKind::Real(_) | ExprKind::Conditional(_) => true,
            ExprKind::Leaf(Operand::Access(position)) => {
                self.is_readable.get(*position).copied().unwrap_or(true)
            }
            // A function with several cases may have no value outside its own branch.
            ExprKind::Leaf(Operand::Affine(function)) => matches!(function.linear(), Ok(Some(_))),
            ExprKind::Cast { operand, .. } => operand.ty.is_integer() || !term.ty.is_integer(),
            ExprKind::Unary(UnaryOp::Not | UnaryOp::Complement | UnaryOp::Negate, _) => true,
            ExprKind::Binary(BinaryOp::Divide, _) => !term.ty.is_integer(),
            ExprKind::Binary(operator, _) => !matches!(
                operator,
                BinaryOp::Remainder | BinaryOp::ShiftLeft | BinaryOp::ShiftRight
            ),
            ExprKind::Call(name, _) => CHEAP_CALLS.split_whitespace().any(|cheap| cheap == name),
            ExprKind::Unary(..) | ExprKind::Assign(..) => false,
        };
        let mut operands = term.operands().iter();
        is_harmless_itself && operands.all(|operand| self.is_harmless(operand))
    }

    /// Whether the statement does nothing but assign harmless terms.
    fn only_assigns(&self, statement: &Stmt<Operand>) -> bool {
        match statement {
            Stmt::Expr(term) => {
                let ExprKind::Assign(operator, pair) = &term.kind else {
                    return false;
                };
                let may_fail = term.ty.is_integer()
                    && !matches!(operator, None | Some(BinaryOp::Add | BinaryOp::Subtract));
                let are_harmless = pair.iter().all(|operand| self.is_harmless(operand));
                has_select(term.ty) && are_harmless && !may_fail
            }
            Stmt::If {
                condition, then, ..
            } => is_speculation(condition) && then.iter().all(|inner| self.only_assigns(inner)),
            Stmt::For { .. } | Stmt::When(..) => false,
        }
    }

    fn conditional(
        &mut self,
        condition: &Term,
        then: &[Stmt<Operand>],
        otherwise: &[Stmt<Operand>],
    ) -> Body {
        let local = &self.used_only_in(then) | &self.used_only_in(otherwise);
        let condition = self.term(condition);
        let then = self.block(then);
        let otherwise = self.block(otherwise);
        if !self.may_speculate(&condition, &then, &otherwise) {
            return vec![Stmt::If {
                condition,
                then,
                otherwise,
            }];
        }
        // The variables that an inner `if` has added serve it alone.
        let mut targets = &targets_of(&then) | &targets_of(&otherwise);
        targets.retain(|target| *target < self.accesses.len() && !local.contains(target));

        let span = condition.span;
        let taken = self.new_variable("taken", Type::Int, span);
        let not_taken = ExprKind::Unary(UnaryOp::Not, Box::new(taken.clone()));
        let not_taken = Term::new(not_taken, Type::Int, span);
        let then = self.way("then", &then, &targets, span);
        let otherwise = self.way("else", &otherwise, &targets, span);

        let mut body = vec![Stmt::Expr(Term::assign(taken.clone(), truth(&condition)))];
        body.extend(speculate(taken.clone(), then.body));
        body.extend(speculate(not_taken, otherwise.body));
        for position in targets {
            let target = self.leaf(position, span);
            let if_taken = then.results.get(&position).unwrap_or(&target);
            let if_not = otherwise.results.get(&position).unwrap_or(&target);
            let value = select(taken.clone(), if_taken, if_not, target.ty);
            body.push(Stmt::Expr(Term::assign(target, value)));
        }
        body
    }

    fn may_speculate(&self, condition: &Term, then: &Body, otherwise: &Body) -> bool {
        let is_on_data = condition
            .leaves()
            .any(|leaf| matches!(leaf, Operand::Access(_)));
        let of_then = targets_of(then);
        let of_otherwise = targets_of(otherwise);
        let mut targets = of_then
            .union(&of_otherwise)
            .filter_map(|target| self.accesses.get(*target));
        // The C compiler has to see a reduction across the lanes as one.
        let updates_accumulator = targets.any(|target| self.reduced.contains(&target.array));
        let mut of_one_way = of_then.symmetric_difference(&of_otherwise);
        is_on_data
            && !updates_accumulator
            && of_one_way.all(|target| self.is_ours(*target))
            && then
                .iter()
                .chain(otherwise)
                .all(|statement| self.only_assigns(statement))
            && !self.may_alias(&(&of_then | &of_otherwise))
    }

    /// Whether a store, which a select delays, could be seen through another access.
    fn may_alias(&self, targets: &BTreeSet<usize>) -> bool {
        let own_targets = targets
            .iter()
            .filter(|target| **target < self.accesses.len());
        own_targets.into_iter().any(|target| {
            let stored = &self.accesses[*target];
            let others = self.accesses.iter().enumerate();
            others.into_iter().any(|(position, other)| {
                position != *target && other.array == stored.array && !are_apart(stored, other)
            })
        })
    }

    /// Whether nobody else can see the element, so that its old value may be stored again.
    fn is_ours(&self, position: usize) -> bool {
        let access = self.accesses.get(position);
        access.is_none_or(|access| self.scop[access.array].storage != Storage::External)
    }

    fn is_private(&self, position: usize) -> bool {
        let access = self.accesses.get(position);
        access.is_none_or(|access| self.scop[access.array].storage == Storage::Private)
    }

    /// The private variables that the statement names nowhere but in `part` of its body.
    fn used_only_in(&self, part: &[Stmt<Operand>]) -> BTreeSet<usize> {
        let mut local = targets_of(part);
        local.retain(|position| {
            self.is_private(*position) && uses(part, *position) == uses(self.original, *position)
        });
        local
    }

    fn way(&mut self, word: &str, body: &Body, targets: &BTreeSet<usize>, span: Span) -> Way {
        let mut results = BTreeMap::new();
        let mut copies = Body::new();
        for position in targets.intersection(&targets_of(body)) {
            let target = self.leaf(*position, span);
            let result = self.new_variable(word, target.ty, span);
            if is_read_first(body, *position) {
                copies.push(Stmt::Expr(Term::assign(result.clone(), target)));
            }
            results.insert(*position, result);
        }
        let renamed = body.iter().map(|statement| rename_in(statement, &results));
        Way {
            body: copies.into_iter().chain(renamed).collect(),
            results,
        }
    }

    fn leaf(&self, position: usize, span: Span) -> Term {
        let ty = self.scop[self.accesses[position].array].element;
        Term::new(ExprKind::Leaf(Operand::Access(position)), ty, span)
    }

    fn new_variable(&mut self, word: &str, ty: Type, span: Span) -> Term {
        let number = self.variables.len();
        let name = format!("tw_{word}{number}");
        self.variables.push(Variable { name, ty });
        let position = self.accesses.len() + number;
        Term::new(ExprKind::Leaf(Operand::Access(position)), ty, span)
    }
}

/// Whether no instance names one element through both accesses.
fn are_apart(first: &Access, second: &Access) -> bool {
    let common = first.relation.intersect(&second.relation);
    matches!(common.and_then(|common| common.is_empty()), Ok(true))
}

fn has_select(ty: Type) -> bool {
    ty.is_integer() || matches!(ty, Type::Float | Type::Double)
}

/// `condition ? then : otherwise` of the type `ty`, where the condition is 0 or 1.
fn select(condition: Term, then: &Term, otherwise: &Term, ty: Type) -> Term {
    let carrier = match ty {
        Type::Float | Type::Double => ty,
        _ if ty.bytes() > Type::Int.bytes() => Type::Long,
        _ => Type::Int,
    };
    // C would convert an operand to `ty` first, and the call converts it to `carrier` alone.
    let operand = |value: &Term| {
        if carrier == ty || value.without_implicit_casts().ty == ty {
            value.clone()
        } else {
            value.clone().cast(ty)
        }
    };
    let span = condition.span;
    let function = format!("tw_select_{}", carrier.spelling());
    let arguments = vec![condition, operand(then), operand(otherwise)];
    let call = Term::new(ExprKind::Call(function, arguments), carrier, span);
    if carrier == ty { call } else { call.cast(ty) }
}

/// The condition as 0 or 1.
fn truth(condition: &Term) -> Term {
    let is_truth = match &condition.kind {
        ExprKind::Binary(operator, _) => operator.is_comparison() || operator.short_circuits(),
        ExprKind::Call(name, _) => name == "TW_BOTH" || name == "TW_EITHER",
        _ => false,
    };
    if is_truth {
        return condition.clone();
    }
    let zero = Term::new(ExprKind::Integer(0), Type::Int, condition.span);
    Term::binary(BinaryOp::NotEqual, condition.clone(), zero, Type::Int)
}

fn speculate(condition: Term, body: Body) -> Option<Stmt<Operand>> {
    if body.is_empty() {
        return None;
    }
    let span = condition.span;
    let call = ExprKind::Call("TW_SPECULATE".to_owned(), vec![condition]);
    Some(Stmt::If {
        condition: Term::new(call, Type::Int, span),
        then: body,
        otherwise: Body::new(),
    })
}

fn is_speculation(condition: &Term) -> bool {
    matches!(&condition.kind, ExprKind::Call(name, _) if name == "TW_SPECULATE")
}

fn terms_of(body: &[Stmt<Operand>]) -> impl Iterator<Item = &Term> {
    body.iter().flat_map(Stmt::expressions).flat_map(Term::walk)
}

/// The positions of the accesses that the statements assign.
fn targets_of(body: &[Stmt<Operand>]) -> BTreeSet<usize> {
    let mut positions = BTreeSet::new();
    for target in terms_of(body).filter_map(Term::target) {
        if let Operand::Access(position) = target {
            positions.insert(*position);
        }
    }
    positions
}

fn uses(body: &[Stmt<Operand>], position: usize) -> usize {
    let leaves = terms_of(body).filter_map(Term::leaf);
    leaves
        .filter(|leaf| **leaf == Operand::Access(position))
        .count()
}

/// Whether the statements may use the access before they have overwritten it.
fn is_read_first(body: &[Stmt<Operand>], position: usize) -> bool {
    let mut users = body.chunks(1).filter(|one| uses(one, position) > 0);
    let Some(first_user @ [Stmt::Expr(term)]) = users.next() else {
        return true;
    };
    let overwrites = matches!(term.kind, ExprKind::Assign(None, _))
        && term.target() == Some(&Operand::Access(position));
    !overwrites || uses(first_user, position) > 1
}

fn rename_in(statement: &Stmt<Operand>, results: &BTreeMap<usize, Term>) -> Stmt<Operand> {
    match statement {
        Stmt::If {
            condition, then, ..
        } => Stmt::If {
            condition: condition.clone(),
            then: then.iter().map(|inner| rename_in(inner, results)).collect(),
            otherwise: Body::new(),
        },
        Stmt::Expr(term) => Stmt::Expr(renamed(term, results)),
        Stmt::For { .. } | Stmt::When(..) => statement.clone(),
    }
}

fn renamed(term: &Term, results: &BTreeMap<usize, Term>) -> Term {
    match term.leaf() {
        Some(Operand::Access(position)) => results.get(position).unwrap_or(term).clone(),
        Some(Operand::Affine(_)) => term.clone(),
        None => {
            let Ok(term) = term.with_operands(|part| Ok::<_, Infallible>(renamed(part, results)));
            term
        }
    }
}
