//! The operations on maps. Python's `Map` is isl's union map, and may span several spaces.

use tilewright_isl::{Polynomial, UnionMap, UnionSet, closures, iscc};

use super::set::as_condition;

operations! {
    /// The map in isl's own spelling.
    fn map_read(map: UnionMap) -> UnionMap { map }
    /// The pairs of either.
    fn map_union(one: UnionMap, other: UnionMap) -> UnionMap { one.union(&other)? }
    /// The pairs of both.
    fn map_intersect(one: UnionMap, other: UnionMap) -> UnionMap { one.intersect(&other)? }
    /// The pairs of `one` alone.
    fn map_subtract(one: UnionMap, other: UnionMap) -> UnionMap { one.subtract(&other)? }
    /// The pairs that start in `set`, or at the sizes that it allows.
    fn map_intersect_domain(map: UnionMap, set: UnionSet) -> UnionMap {
        match as_condition(&set)? {
            Some(condition) => map.intersect_params(&condition)?,
            None => map.intersect_domain(&set)?,
        }
    }
    /// The pairs that end in `set`, or at the sizes that it allows.
    fn map_intersect_range(map: UnionMap, set: UnionSet) -> UnionMap {
        match as_condition(&set)? {
            Some(condition) => map.intersect_params(&condition)?,
            None => map.intersect_range(&set)?,
        }
    }
    /// `{ other(a) -> b : a -> b in map }`.
    fn map_apply_domain(map: UnionMap, other: UnionMap) -> UnionMap { map.apply_domain(&other)? }
    /// `{ a -> other(b) : a -> b in map }`.
    fn map_apply_range(map: UnionMap, other: UnionMap) -> UnionMap { map.apply_range(&other)? }
    /// `{ a -> b : one(a)` is lexicographically before `other(b) }`.
    fn map_lex_lt(one: UnionMap, other: UnionMap) -> UnionMap { one.lex_lt(&other)? }
    /// `{ [a -> c] -> [b -> d] : a -> b in one and c -> d in other }`.
    fn map_product(one: UnionMap, other: UnionMap) -> UnionMap { one.product(&other)? }
    /// `{ a -> [b -> c] : a -> b in one and a -> c in other }`.
    fn map_range_product(one: UnionMap, other: UnionMap) -> UnionMap { one.range_product(&other)? }
    /// `{ a -> [b, c] : a -> b in one and a -> c in other }`.
    fn map_flat_range_product(one: UnionMap, other: UnionMap) -> UnionMap {
        one.flat_range_product(&other)?
    }
    /// `{ b -> a : a -> b in map }`.
    fn map_reverse(map: UnionMap) -> UnionMap { map.reverse()? }
    /// `{ a : a -> b in map }`.
    fn map_domain(map: UnionMap) -> UnionSet { map.domain()? }
    /// `{ b : a -> b in map }`.
    fn map_range(map: UnionMap) -> UnionSet { map.range()? }
    /// `{ b - a : a -> b in map }`.
    fn map_deltas(map: UnionMap) -> UnionSet { map.deltas()? }
    /// `{ [a -> b] : a -> b in map }`.
    fn map_wrap(map: UnionMap) -> UnionSet { map.wrap()? }
    /// `{ [a -> b] -> a : a -> b in map }`.
    fn map_domain_map(map: UnionMap) -> UnionMap { iscc::domain_map(&map)? }
    /// `{ [a -> b] -> b : a -> b in map }`.
    fn map_range_map(map: UnionMap) -> UnionMap { iscc::range_map(&map)? }
    /// The first image of each tuple.
    fn map_lexmin(map: UnionMap) -> UnionMap { map.lexmin()? }
    /// The last image of each tuple.
    fn map_lexmax(map: UnionMap) -> UnionMap { map.lexmax()? }
    /// Whether it has no pair at any size.
    fn map_is_empty(map: UnionMap) -> bool { map.is_empty()? }
    /// Whether they have the same pairs at all sizes.
    fn map_is_equal(one: UnionMap, other: UnionMap) -> bool { one.is_equal(&other)? }
    /// Whether `other` has all pairs of `one`.
    fn map_is_subset(one: UnionMap, other: UnionMap) -> bool { one.is_subset(&other)? }
    /// The transitive closure or a superset of it, and whether it is exact.
    fn map_closure(map: UnionMap) -> (UnionMap, bool) {
        let closure = closures::tightest(&map)?.closure;
        (closure.relation, closure.is_exact)
    }
    /// `{ [k] -> [a -> b] : a -> b in map^k }` or a superset of it, and whether it is exact.
    fn map_power(map: UnionMap) -> (UnionMap, bool) {
        let power = map.power()?;
        (power.relation, power.is_exact)
    }
    /// `{ a -> the number of its images }`.
    fn map_card(map: UnionMap) -> Polynomial { tilewright_count::card_of_images(&map)? }
}
