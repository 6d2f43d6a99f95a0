//! The values that a region leaves in the user's pointers.
//!
//! The generated code moves no pointer, so the site does that afterwards. After a loop that swaps
//! `u` and `next` in each step, it has
//!
//! ```c
//! if (tilewright_turns % 2 == 1) { /* u and next take each other's values */ }
//! ```

use std::cmp::Reverse;

use itertools::Itertools;
use tilewright_c::{Ending, Guard, Stretch};
use tilewright_extract::syntax::{Place, Step, VariableId, small_constant};
use tilewright_model::{Error, Result, Span};

use super::Reader;
use super::conversions::is_same_shape;
use super::held::{Held, Value};
use super::pointers::Pointer;

fn unknown_ending(span: Span) -> Error {
    let message = "this changes a pointer, whose last value may be used after the loops";
    let hint = "declare the pointer inside the loop, or swap it with others in each iteration";
    Error::unsupported(span, message, hint)
}

/// The pointer itself, or else the container that has it.
fn addressable(holder: &Place) -> Place {
    holder.prefix(holder.steps.len() - usize::from(holder.is_computed()))
}

impl Reader<'_> {
    /// What the site has to do. The variables that it needs from the region go to `locals`.
    pub(super) fn endings(&mut self, locals: &mut Vec<String>) -> Result<Vec<Ending>> {
        let mut changed = self.pointers.held.clone();
        for held in &changed {
            self.guard_against_second_name(held)?;
        }
        changed.retain(|held| self.is_needed_later(&held.holder));
        changed.retain(|held| held.value != held.first_value);
        // A holder is named through the first values of the pointers on the way to it.
        changed.sort_by_key(|held| Reverse(held.holder.steps.len()));
        // The site swaps containers first, after which a way through one leads elsewhere.
        for swapped in changed.iter().filter(|held| held.holder.is_computed()) {
            let lies_behind = |held: &&Held| {
                !held.holder.is_computed()
                    && held.holder.root == swapped.holder.root
                    && held.holder.steps.starts_with(&swapped.holder.steps)
            };
            if let Some(held) = changed.iter().find(lies_behind) {
                return Err(unknown_ending(held.span));
            }
        }

        let by_turn = changed.iter().filter_map(|held| match &held.value {
            Value::ByTurn { turns, values } => Some((*turns, values.len() - 1)),
            _ => None,
        });
        let conditions = match by_turn.dedup().at_most_one().map_err(drop) {
            Ok(None) => vec![None],
            Ok(Some((turns, period))) => self.turn_conditions(turns, period, locals),
            Err(()) => return Err(unknown_ending(changed[0].span)),
        };
        let walked = self.walked_pointers(locals);
        let mut endings = Vec::new();
        for (turn, condition) in conditions.into_iter().enumerate() {
            let mut pointers = Vec::new();
            let mut moves = Vec::new();
            for held in &changed {
                let pointer = match &held.value {
                    Value::Known(pointer) => pointer,
                    Value::ByTurn { values, .. } => &values[turn],
                    Value::Unknown => return Err(unknown_ending(held.span)),
                };
                if held.holder.is_computed() {
                    moves.push((held.holder.clone(), pointer.array.clone()));
                } else if Value::Known(pointer.clone()) != held.first_value {
                    pointers.push(self.assignment_at_site(held, pointer)?);
                }
            }
            for (walker, steps) in &walked {
                match pointers.iter_mut().find(|(holder, _)| holder == walker) {
                    Some((_, start)) => *start = format!("(__typeof__({walker})){start} + {steps}"),
                    None => pointers.push((walker.clone(), format!("{walker} + {steps}"))),
                }
            }
            let swaps = self
                .swaps_at_site(moves)
                .ok_or_else(|| unknown_ending(changed[0].span))?;
            if !pointers.is_empty() || !swaps.is_empty() {
                endings.push(Ending {
                    condition,
                    pointers,
                    swaps,
                });
            }
        }
        Ok(endings)
    }

    fn is_needed_later(&self, holder: &Place) -> bool {
        let variable = &self.variables[holder.root.0];
        let mut uses = self.pointers.uses.iter();
        let is_used_by_next_run = self.usage.may_run_again
            && uses.any(|used| used.holder == *holder && used.assignment == 0);
        !variable.is_inside
            && (holder.is_behind_pointer()
                || holder.is_computed()
                || variable.is_read_later
                || is_used_by_next_run)
    }

    /// The conditions that a loop has ended after no turn, and after each turn of a round.
    fn turn_conditions(
        &mut self,
        turns: Option<VariableId>,
        period: usize,
        locals: &mut Vec<String>,
    ) -> Vec<Option<String>> {
        let turns = match turns {
            Some(turns) => self.hand_to_site(turns, locals),
            None => Stretch::STEPS.to_owned(),
        };
        let mut conditions = vec![format!("{turns} == 0")];
        conditions.extend((1..period).map(|turn| format!("{turns} % {period} == {turn}")));
        conditions.push(format!("{turns} > 0 && {turns} % {period} == 0"));
        conditions.into_iter().map(Some).collect()
    }

    /// Each pointer of the user's that walks and is needed later, with the site's count of its steps.
    fn walked_pointers(&mut self, locals: &mut Vec<String>) -> Vec<(String, String)> {
        let mut walked = Vec::new();
        for (walker, steps) in self.pointers.walks.clone() {
            if self.is_needed_later(&Place::variable(walker))
                && let Some(steps) = steps.leaf()
            {
                let steps = self.hand_to_site(steps.root, locals);
                walked.push((self.variables[walker.0].name.clone(), steps));
            }
        }
        walked
    }

    /// Has the site declare a variable of ours, so that it gets the last value. Gives its name there.
    fn hand_to_site(&mut self, variable: VariableId, locals: &mut Vec<String>) -> String {
        let variable = &mut self.variables[variable.0];
        let spelling = format!("tilewright_{}", variable.name);
        variable.spelling = Some(spelling.clone());
        variable.is_inside = false;
        variable.is_read_later = true;
        locals.push(spelling.clone());
        spelling
    }

    fn assignment_at_site(&mut self, held: &Held, pointer: &Pointer) -> Result<(String, String)> {
        let value = pointer.to_c(&self.variables);
        let value = value.ok_or_else(|| unknown_ending(held.span))?;
        for place in [&held.holder, &pointer.array] {
            self.guards
                .extend(place.guards_against_null(&self.variables)?);
        }
        Ok((held.holder.to_c(&self.variables)?, value))
    }

    /// Our table takes `a->u` and `b->u` for two pointers, so it has to be tested that they are.
    fn guard_against_second_name(&mut self, held: &Held) -> Result<()> {
        let assigned = self
            .pointers
            .held
            .iter()
            .map(|other| (&other.holder, other.ty));
        let used = self
            .pointers
            .uses
            .iter()
            .map(|used| (&used.holder, used.ty));
        let mut guards = Vec::new();
        for (other, ty) in assigned.chain(used) {
            let has_same_type = is_same_shape(ty.element(), held.ty.element())
                || [ty, held.ty].iter().any(|ty| ty.element().is_void());
            let [other, holder] = [other, &held.holder].map(addressable);
            if other == holder || !has_same_type || !self.may_be_one(&other, &holder) {
                continue;
            }
            if other.indices().any(|index| small_constant(index).is_none()) {
                let message = "this changes a pointer that may also be read from a table";
                let hint = "swap the pointers in variables of their own";
                return Err(Error::unsupported(held.span, message, hint));
            }
            let mut names = Vec::new();
            for place in [&other, &holder] {
                guards.extend(place.guards_against_null(&self.variables)?);
                names.push(format!("(const void *)&{}", place.to_c(&self.variables)?));
            }
            names.sort();
            guards.push(Guard::Holds(names.join(" != ")));
        }
        self.guards.extend(guards);
        Ok(())
    }

    /// Whether two different places may be the same memory.
    fn may_be_one(&self, left: &Place, right: &Place) -> bool {
        let is_reachable = |place: &Place| {
            let variable = &self.variables[place.root.0];
            !variable.is_inside && (place.is_behind_pointer() || variable.escapes)
        };
        if left.origin() == right.origin() {
            let subscripts = |place: &Place| place.indices().map(small_constant).collect_vec();
            let pairs = subscripts(left).into_iter().zip(subscripts(right));
            return pairs
                .into_iter()
                .all(|pair| !matches!(pair, (Some(one), Some(other)) if one != other));
        }
        let are_other_members = match (left.steps.split_last(), right.steps.split_last()) {
            (Some((Step::Member(_), left_whole)), Some((Step::Member(_), right_whole))) => {
                left.root == right.root && left_whole == right_whole
            }
            _ => false,
        };
        let goes_through_pointer = left.is_behind_pointer() || right.is_behind_pointer();
        goes_through_pointer && is_reachable(left) && is_reachable(right) && !are_other_members
    }
}
