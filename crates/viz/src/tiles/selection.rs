//! Which iterators of a nest are drawn as axes, and at which values the others are fixed.
//!
//! A picture has at most three axes. Of a nest `t, i, j, k` it may show `i, j, k` in the *slice*
//! `t = 0`. Whatever the user leaves open is chosen here.

use itertools::Itertools;

use crate::nest::{Nest, Statement};
use crate::{Error, Result};

/// The part of a nest to draw. What is left open is chosen.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// Up to three iterators. The last runs across.
    pub axes: Vec<String>,
    /// Values for other iterators.
    pub slice: Vec<(String, i64)>,
    /// The iterators that make the best axes, where a nest has more than three.
    pub preferred: Vec<String>,
}

/// For each axis, the position of a statement's iterator that runs along it, if one does.
pub type AxisIterators = Vec<Option<usize>>;

/// The instances that are drawn.
pub struct Slice {
    pub instances: Vec<usize>,
    /// The value of each iterator that is no axis.
    pub values: Vec<(String, i64)>,
}

impl Selection {
    /// The axes that were asked for, or else up to three loops of the deepest statement that are
    /// not sliced: preferred ones first, then outer ones.
    pub fn axes_of(&self, statements: &[Statement]) -> Result<Vec<String>> {
        self.check(statements)?;
        if !self.axes.is_empty() {
            return Ok(self.axes.clone());
        }
        let mut deepest = Vec::new();
        for statement in statements {
            let mut unsliced = statement.iterators.clone();
            unsliced.retain(|name| self.sliced_at(name).is_none());
            if unsliced.len() > deepest.len() {
                deepest = unsliced;
            }
        }
        let best_depths = (0..deepest.len())
            .sorted_by_key(|&depth| !self.preferred.contains(&deepest[depth]))
            .take(3);
        Ok(best_depths
            .sorted()
            .map(|depth| deepest[depth].clone())
            .collect())
    }

    fn check(&self, statements: &[Statement]) -> Result<()> {
        let iterators = statements.iter().flat_map(|statement| &statement.iterators);
        let known = iterators.unique().collect_vec();
        let sliced = self.slice.iter().map(|(name, _)| name);
        let named = self.axes.iter().chain(sliced).collect_vec();
        if let Some(name) = named.iter().find(|name| !known.contains(name)) {
            let message = format!("there is no iterator named `{name}`");
            let hint = if known.is_empty() {
                "there are none".to_owned()
            } else {
                format!("there are {}", known.iter().join(", "))
            };
            return Err(Error::refused(message, hint));
        }
        if let Some(name) = named.iter().duplicates().next() {
            let hint = "name each iterator once, in --axes or in --slice";
            return Err(Error::refused(format!("`{name}` is named twice"), hint));
        }
        if self.axes.len() > 3 {
            let hint = "fix the other iterators with --slice";
            return Err(Error::refused("a picture has at most 3 axes", hint));
        }
        Ok(())
    }

    /// The value that the user gave to an iterator.
    fn sliced_at(&self, iterator: &str) -> Option<i64> {
        let (_, value) = self.slice.iter().find(|(name, _)| name == iterator)?;
        Some(*value)
    }

    /// The statement's iterator for each axis: the one of that name, or else a spare one that is
    /// never in a nest with it. So two nests `i, j` and `i, k` share the axes `i` and `j, k`.
    pub fn axis_iterators(
        &self,
        statement: &Statement,
        axes: &[String],
        all: &[Statement],
    ) -> AxisIterators {
        let mut found = vec![None; skipped_axes(statement, axes, all)];
        for axis in &axes[found.len()..] {
            let is_spare = |name: &String| {
                let has_both = |other: &Statement| {
                    other.iterators.contains(name) && other.iterators.contains(axis)
                };
                !axes.contains(name) && self.sliced_at(name).is_none() && !all.iter().any(has_both)
            };
            let namesake = statement.iterators.iter().position(|name| name == axis);
            let mut spares = statement.iterators.iter().positions(is_spare);
            let unused_spare = spares.find(|&position| !found.contains(&Some(position)));
            found.push(namesake.or(unused_spare));
        }
        found
    }

    /// Fixes each iterator that is no axis. One without a given value takes that at which there are
    /// most instances, or the least of several such. `on_axes` has an entry for each statement.
    pub(super) fn slice_of(&self, nest: &Nest, on_axes: &[AxisIterators]) -> Result<Slice> {
        // For each statement, the position and name of each iterator that is no axis.
        let mut hidden = Vec::new();
        for (statement, on_axes) in nest.statements.iter().zip(on_axes) {
            let mut iterators = statement.iterators.iter().enumerate().collect_vec();
            iterators.retain(|&(position, _)| !on_axes.contains(&Some(position)));
            hidden.push(iterators);
        }
        let given_names = self.slice.iter().map(|(name, _)| name);
        let hidden_names = hidden.iter().flatten().map(|&(_, name)| name);

        let mut slice = Slice {
            instances: (0..nest.instances.len()).collect(),
            values: Vec::new(),
        };
        for name in given_names.chain(hidden_names).unique() {
            let value_in = |&instance: &usize| {
                let instance = &nest.instances[instance];
                let mut iterators = hidden[instance.statement].iter();
                let &(position, _) = iterators.find(|&&(_, iterator)| iterator == name)?;
                Some(instance.coordinates[position])
            };
            let counts = slice.instances.iter().filter_map(value_in).counts();
            let fullest = counts
                .keys()
                .copied()
                .max_by_key(|value| (counts[value], -value));
            let Some(value) = self.sliced_at(name).or(fullest) else {
                continue;
            };
            if !counts.contains_key(&value) {
                let hint = match counts.keys().minmax().into_option() {
                    Some((least, most)) => {
                        format!("at these sizes {name} runs from {least} to {most}")
                    }
                    None => "give larger sizes with --param".to_owned(),
                };
                return Err(Error::refused(
                    format!("no instance has {name} = {value}"),
                    hint,
                ));
            }
            // An instance outside that loop is in every slice.
            slice
                .instances
                .retain(|instance| value_in(instance).unwrap_or(value) == value);
            slice.values.push((name.clone(), value));
        }
        Ok(slice)
    }
}

/// How many outer axes the statement leaves out. A shallow nest that shares no name with the axes
/// lies along the inner ones.
fn skipped_axes(statement: &Statement, axes: &[String], all: &[Statement]) -> usize {
    let mut depth = 0;
    for member in all.iter().filter(|other| other.group == statement.group) {
        if member.iterators.iter().any(|name| axes.contains(name)) {
            return 0;
        }
        depth = depth.max(member.iterators.len());
    }
    axes.len().saturating_sub(depth)
}
