//! The subscripts that a program uses, compared with the extents that its arrays declare.
//!
//! `for (i = 0; i <= n; i++) A[i] = 0` leaves `double A[n]` at every size, and is refused. Nobody
//! can tell where `x[col[k]]` goes, so it is trusted to stay inside `x`.

use tilewright_isl::{Dim, PwAff, Set, Space};

use crate::access::Access;
use crate::array::Storage;
use crate::error::{Error, Result};
use crate::ids::{AccessId, ArrayId};
use crate::scop::Scop;
use crate::witness::Witness;

/// Which elements of an array without a declared size are taken to exist.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    /// Those that are touched whatever the data are.
    Touched,
    /// For reads, also those between a row's pointer and a touched element.
    FromStartOfRow,
}

impl Scop {
    /// The affine subscripts of one dimension that the program uses, as a set of integers.
    pub fn used_subscripts(&self, array: ArrayId, dimension: usize) -> Result<Set> {
        let mut used = Space::anonymous(1)?.empty()?;
        for (_, access) in self.accesses_to(array) {
            let Some(subscript) = access.subscripts[dimension].affine() else {
                continue;
            };
            let mut subscript_of = subscript
                .to_map()?
                .intersect_domain(&access.relation.domain()?)?;
            // Data are trusted to keep an access inside its row.
            if access.conditional
                && dimension > 0
                && let Some(extent) = &self[array].extents[dimension]
            {
                let row = extent.constrain(&used.space()?, 0)?;
                subscript_of = subscript_of.intersect_range(&row)?;
            }
            let values = subscript_of.range()?;
            if !values.is_subset(&used)? {
                used = used.union(&values)?.coalesce()?;
            }
        }
        Ok(used)
    }

    /// Takes the accesses that data steer to stay inside their arrays' declared extents.
    /// Fails at the first whose array has none, since its elements cannot be listed.
    pub fn confine(&mut self, existing: Existing) -> Result<()> {
        for statement in self.statement_ids() {
            for access in self.access_ids(statement) {
                if !self[access].is_exact() {
                    self.confine_access(access, existing)?;
                }
            }
        }
        Ok(())
    }

    fn confine_access(&mut self, id: AccessId, existing: Existing) -> Result<()> {
        let access = &self[id];
        let array = &self[access.array];
        let mut known_to_exist = self.surely_touched(access.array)?;
        let reads_row = !access.writes() && array.has_pointer_for_each_row();
        if existing == Existing::FromStartOfRow && reads_row {
            known_to_exist = from_start_of_row(&known_to_exist)?;
        }
        // A temporary is allocated large enough for all its affine accesses.
        let is_allocated = array.storage != Storage::External && access.is_affine();
        if is_allocated || access.relation.range()?.is_subset(&known_to_exist)? {
            return Ok(());
        }
        if array.extents.iter().any(Option::is_none) {
            let message = format!(
                "data decide which elements of {} this touches, and its size is not declared",
                array.name
            );
            let hint = "declare the size, as in `double x[n]`";
            return Err(Error::unsupported(access.span, message, hint));
        }
        let confined = access.relation.intersect_range(&array.elements()?)?;
        self[id.statement].accesses[id.position].relation = confined;
        Ok(())
    }

    /// The elements of `array` that are touched whatever the data are.
    fn surely_touched(&self, array: ArrayId) -> Result<Set> {
        let mut touched = self[array].space()?.empty()?;
        for (_, access) in self.accesses_to(array) {
            if access.is_exact() {
                touched = touched.union(&access.relation.range()?)?;
            }
        }
        Ok(touched)
    }
}

/// `touched + { A[row, k] : 0 <= k < l and A[row, l] in touched }`. C defines `p[l]` only if it
/// lies in one object with `p[0]`, so the elements between those two exist.
fn from_start_of_row(touched: &Set) -> Result<Set> {
    let space = touched.space()?;
    let last = touched.rank()? - 1;
    let mut earlier_in_row = space.lex_lt()?.reverse()?;
    for dimension in 0..last {
        earlier_in_row = earlier_in_row.equate(Dim::In, dimension, Dim::Out, dimension)?;
    }
    let from_zero = PwAff::coordinate(&space, last)?.non_negative_set()?;
    let earlier = touched.apply(&earlier_in_row)?.intersect(&from_zero)?;
    Ok(earlier.union(touched)?)
}

/// Refuses an access that leaves `elements` at `sizes`, or at all sizes at which it happens.
pub fn check_bounds(
    scop: &Scop,
    array: ArrayId,
    elements: &Set,
    sizes: &[(String, i64)],
) -> Result<()> {
    for (_, access) in scop.accesses_to(array) {
        if !access.is_exact() {
            continue;
        }
        let inside = access.relation.intersect_range(elements)?;
        let outside = access.relation.subtract(&inside)?.wrap()?;

        let outside_at_sizes = outside.at(sizes)?;
        if !sizes.is_empty() && outside_at_sizes.params()?.complement()?.is_empty()? {
            return require_none_outside(access, &outside_at_sizes, sizes);
        }
        let sizes_with_instances = access.relation.wrap()?.params()?;
        if sizes_with_instances.is_subset(&outside.params()?)? {
            require_none_outside(access, &outside, &[])?;
        }
    }
    Ok(())
}

/// Fails with an example from `outside`, a set of `[instance -> element]`, unless it is empty.
fn require_none_outside(access: &Access, outside: &Set, sizes: &[(String, i64)]) -> Result<()> {
    let Some(mut witness) = Witness::of(outside)? else {
        return Ok(());
    };
    witness.parameters.extend_from_slice(sizes);
    let instance = witness.take(&access.relation.domain()?)?;
    let element = witness.take(&access.relation.range()?)?;
    let verb = if access.writes() { "writes" } else { "reads" };
    Err(Error::invalid(
        access.span,
        format!("{instance} {verb} {element}, which is outside the array{witness}"),
        "correct the loop bounds, the subscript or the array's declared size",
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_set, assign, scop, set};

    #[test]
    fn an_access_that_always_leaves_its_array_is_refused() {
        let scop = scop(&[("S[i] : 0 <= i < n", &["S[i] -> A[i + 1]"], assign(0, &[]))]);
        let check = |elements| check_bounds(&scop, ArrayId(0), &set(elements), &[]);
        check("A[k] : 0 <= k <= n").unwrap();
        let message = check("A[k] : 0 <= k < n").unwrap_err().to_string();
        assert!(
            message.contains("which is outside the array when n = "),
            "{message}"
        );
    }

    #[test]
    fn a_row_exists_from_its_pointer_to_its_last_touched_element() {
        let touched = set("A[i, j] : 0 <= i < n and i < j < n; A[0, -3]");
        assert_set(
            &from_start_of_row(&touched).unwrap(),
            "A[i, j] : 0 <= i < n - 1 and 0 <= j < n; A[0, -3]",
        );
    }

    #[test]
    fn an_access_that_fits_at_some_sizes_is_judged_at_the_given_ones() {
        let scop = scop(&[("S[i] : 0 <= i < n", &["S[i] -> A[i]"], assign(0, &[]))]);
        let elements = set("A[k] : 0 <= k < 8");
        let check = |n| check_bounds(&scop, ArrayId(0), &elements, &[("n".to_owned(), n)]);
        check(8).unwrap();
        assert_eq!(
            check(9).unwrap_err().to_string(),
            "S[8] writes A[8], which is outside the array when n = 9"
        );
    }
}
