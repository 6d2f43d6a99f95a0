//! What each pointer variable or member holds, at the point that is being read.
//!
//! The model has no pointers. A [`Place`] that goes through one always means the value that the
//! pointer had when the region started. An assignment only changes our table, and each use looks
//! the value up:
//!
//! ```text
//! double *old = u;      old: u
//! u = next;             old: u     u: next
//! next = old;           old: u     u: next     next: u
//! next[i] = 0;          u[i] = 0;
//! ```
//!
//! A pointer that *walks*, by `++` or `+=`, also has a variable of the model that counts its steps.

use clang_sys::*;
use tilewright_extract::syntax::{
    Expr, Place, Stmt, VariableId, first_assignment, first_change, integer, mentions,
    small_constant,
};
use tilewright_model::{BinaryOp, Error, Result, Span, Type};

use super::pointers::{Pointer, is_null_constant};
use super::{Reader, refuse};
use crate::clang::{CType, Cursor};

#[derive(Clone, PartialEq)]
pub(super) enum Value {
    Known(Pointer),
    /// After a loop whose `k` bodies take turns: the value after no turn, and after the turns 1 to
    /// `k` of any round. `turns` counts them, unless the loop is a stretch.
    ByTurn {
        turns: Option<VariableId>,
        values: Vec<Pointer>,
    },
    Unknown,
}

/// A pointer that the region assigns.
#[derive(Clone)]
pub(super) struct Held<'a> {
    pub holder: Place,
    /// The type that the holder is declared with.
    pub ty: CType<'a>,
    /// What it holds when the region starts.
    pub first_value: Value,
    pub value: Value,
    /// The type that the value points at. A `void *` does not show it.
    pub element: CType<'a>,
    /// The number of the assignment that gave the value. They count from 1.
    pub assignment: usize,
    pub span: Span,
}

/// One use of a pointer that lies in memory.
pub(super) struct Use<'a> {
    pub holder: Place,
    pub ty: CType<'a>,
    /// The number of the assignment whose value it saw, or 0.
    pub assignment: usize,
}

#[derive(Default)]
pub(super) struct Pointers<'a> {
    pub held: Vec<Held<'a>>,
    pub uses: Vec<Use<'a>>,
    pub assignments: usize,
    /// The declarations of the variables that the code read so far moves by steps.
    pub stepped: Vec<Cursor<'a>>,
    /// Each variable that walks, with the variable that counts its steps.
    pub walks: Vec<(VariableId, Expr)>,
}

/// A point in the reading, from which on uses and assignments can be told from earlier ones.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub assignments: usize,
    pub uses: usize,
}

impl Held<'_> {
    /// What the same holder has in an earlier or later copy of the table.
    pub fn value_in<'t>(&'t self, table: &'t [Held]) -> &'t Value {
        match table.iter().find(|other| other.holder == self.holder) {
            Some(other) => &other.value,
            None => &self.first_value,
        }
    }
}

impl<'a> Pointers<'a> {
    pub fn now(&self) -> Moment {
        Moment {
            assignments: self.assignments,
            uses: self.uses.len(),
        }
    }

    pub fn find(&self, holder: &Place) -> Option<&Held<'a>> {
        self.held.iter().find(|held| held.holder == *holder)
    }

    /// The holders whose values from before the `moment` have been used since.
    pub fn used_since(&self, moment: Moment) -> impl Iterator<Item = &Place> {
        let uses = self.uses[moment.uses..].iter();
        uses.filter(move |used| used.assignment <= moment.assignments)
            .map(|used| &used.holder)
    }

    /// After an `if`: keeps the values on which the table agrees with that of the `other` branch.
    pub fn join(&mut self, other: Vec<Held<'a>>) {
        for held in &other {
            if self.find(&held.holder).is_none() {
                self.held.push(Held {
                    value: held.first_value.clone(),
                    assignment: 0,
                    ..held.clone()
                });
            }
        }
        for held in &mut self.held {
            let twin = other.iter().find(|twin| twin.holder == held.holder);
            let assignments = [held.assignment, twin.map_or(0, |twin| twin.assignment)];
            if *held.value_in(&other) == held.value {
                held.assignment = assignments[0].min(assignments[1]);
            } else {
                held.assignment = assignments[0].max(assignments[1]);
                held.value = Value::Unknown;
            }
        }
    }

    /// Each use of a pointer computes its subscripts anew. So a value from before the `moment` is
    /// lost if the `statements` since then change one of them.
    pub fn forget_moved(&mut self, moment: Moment, statements: &[Stmt]) -> Result<()> {
        let used: Vec<Place> = self.used_since(moment).cloned().collect();
        for held in &mut self.held {
            let Value::Known(pointer) = &held.value else {
                continue;
            };
            if held.assignment > moment.assignments {
                continue;
            }
            let Some(change) = pointer
                .indices()
                .find_map(|index| first_change(index, statements))
            else {
                continue;
            };
            if used.contains(&held.holder) {
                let message = "this changes where a pointer was made to point";
                return Err(Error::unsupported(
                    change.span,
                    message,
                    "subscript the array itself",
                ));
            }
            held.value = Value::Unknown;
        }
        Ok(())
    }
}

impl<'a> Reader<'a> {
    /// What `holder`, which `mention` names, holds when the region starts.
    fn first_value(&self, holder: &Place, mention: Cursor<'a>) -> Value {
        if self.variables[holder.root.0].is_inside && !holder.is_behind_pointer() {
            return Value::Unknown;
        }
        // A parameter that is declared as an array shows its length only in its declaration.
        let declaration = mention.named_variable().unwrap_or(mention);
        Value::Known(Pointer::to_start_of(
            holder.clone(),
            true,
            declaration.ty().length(),
        ))
    }

    /// The pointer in `holder`, which `mention` names.
    pub(super) fn pointer_in(&mut self, holder: Place, mention: Cursor<'a>) -> Result<Pointer> {
        let steps = self.steps_of(&holder, mention);
        let start = self.start_in(holder, mention)?;
        Ok(match steps {
            Some(steps) => start.moved(BinaryOp::Add, steps),
            None => start,
        })
    }

    /// The same without the steps that it has walked.
    pub(super) fn start_in(&mut self, holder: Place, mention: Cursor<'a>) -> Result<Pointer> {
        let held = self.pointers.find(&holder);
        let assignment = held.map_or(0, |held| held.assignment);
        let value = match held {
            Some(held) => held.value.clone(),
            None => self.first_value(&holder, mention),
        };
        let Value::Known(start) = value else {
            let message = "it is not known here where this pointer points";
            let hint =
                "give it a value in each iteration, or swap it with others in each iteration";
            return refuse(mention, message, hint);
        };
        self.pointers.uses.push(Use {
            holder,
            ty: mention.ty(),
            assignment,
        });
        Ok(start)
    }

    /// The variable that counts the steps of `holder`, if that walks.
    pub(super) fn steps_of(&mut self, holder: &Place, mention: Cursor<'a>) -> Option<Expr> {
        let declaration = mention.named_variable()?;
        if !self.pointers.stepped.contains(&declaration) || declaration.is_static() {
            return None;
        }
        let mut walks = self.pointers.walks.iter();
        if let Some((_, steps)) = walks.find(|(walker, _)| *walker == holder.root) {
            return Some(steps.clone());
        }
        let steps = self.new_temporary(format!("{}_steps", declaration.name()));
        let steps = steps.into_expr(Type::Long, mention.span());
        self.pointers.walks.push((holder.root, steps.clone()));
        Some(steps)
    }

    /// Reads `holder = value`. `mention` names or declares the holder.
    pub(super) fn assign_pointer(
        &mut self,
        holder: Place,
        mention: Cursor<'a>,
        value: Cursor<'a>,
        out: &mut Vec<Stmt>,
    ) -> Result<()> {
        if holder
            .indices()
            .any(|index| small_constant(index).is_none())
        {
            let hint = "fill tables of pointers before the region";
            return refuse(
                mention,
                "this changes a pointer that a subscript chooses",
                hint,
            );
        }
        if is_null_constant(value) {
            self.hold(holder, mention, Value::Unknown, mention.ty().element(), out);
            return Ok(());
        }
        let (pointer, element) = match self.allocation(mention, value, out)? {
            Some(block) => (block, mention.ty().element()),
            None => self.converted_pointer(value, mention)?,
        };
        let own_steps = self.steps_of(&holder, mention);
        let changes_itself = |index: &Expr| {
            first_assignment(index).is_some()
                || own_steps
                    .as_ref()
                    .is_some_and(|steps| mentions(index, steps))
        };
        if pointer.indices().any(changes_itself) {
            let hint = "move a pointer by `++` or `+=`, in a statement of its own";
            return refuse(value, "this pointer is computed with an assignment", hint);
        }
        self.hold(holder, mention, Value::Known(pointer), element, out);
        Ok(())
    }

    /// Enters the value in the table. A holder that walks starts to count anew in `out`.
    pub(super) fn hold(
        &mut self,
        holder: Place,
        mention: Cursor<'a>,
        value: Value,
        element: CType<'a>,
        out: &mut Vec<Stmt>,
    ) {
        if let Some(steps) = self.steps_of(&holder, mention) {
            out.push(Stmt::Expr(Expr::assign(steps, integer(0, mention.span()))));
        }
        self.is_rewritten |= !matches!(mention.kind(), CXCursor_VarDecl | CXCursor_ParmDecl);
        self.pointers.assignments += 1;
        self.pointers.held.retain(|held| held.holder != holder);
        self.pointers.held.push(Held {
            first_value: self.first_value(&holder, mention),
            holder,
            ty: mention.ty(),
            value,
            element,
            assignment: self.pointers.assignments,
            span: self.position_in_file(mention),
        });
    }
}
