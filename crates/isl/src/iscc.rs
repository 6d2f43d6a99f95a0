//! The operations that only the calculator needs. They are functions, so that the methods of the
//! public types stay few.

use crate::objects::BasicSet;
use crate::{Band, Polynomial, Result, Schedule, Set, UnionMap, UnionSet};

object!(Vertices, isl_vertices_free);
object!(Vertex, isl_vertex_free);
object!(MultiAff, isl_multi_aff_free, isl_multi_aff_copy);
object!(
    /// A rational point that depends on the parameters, with the values at which it is a vertex.
    pub ParametricPoint, isl_pw_multi_aff_free, isl_pw_multi_aff_copy, isl_pw_multi_aff_to_str
);

parts!(Vertices { fn all -> Vertex = isl_vertices_foreach_vertex; });

/// `{ [a -> b] -> a : a -> b in map }`.
pub fn domain_map(map: &UnionMap) -> Result<UnionMap> {
    call!(isl_union_map_domain_map(take map: &UnionMap) -> UnionMap)
}

/// `{ [a -> b] -> b : a -> b in map }`.
pub fn range_map(map: &UnionMap) -> Result<UnionMap> {
    call!(isl_union_map_range_map(take map: &UnionMap) -> UnionMap)
}

/// `{ [a -> b] -> b - a : a -> b in map }`.
pub fn deltas_map(map: &UnionMap) -> Result<UnionMap> {
    call!(isl_union_map_deltas_map(take map: &UnionMap) -> UnionMap)
}

/// `{ [a -> c] -> [b -> d] : [a -> b] -> [c -> d] in map }`.
pub fn zip(map: &UnionMap) -> Result<UnionMap> {
    call!(isl_union_map_zip(take map: &UnionMap) -> UnionMap)
}

/// The set with its existential variables as further coordinates.
pub fn lift(set: &UnionSet) -> Result<UnionSet> {
    call!(isl_union_set_lift(take set: &UnionSet) -> UnionSet)
}

/// The coefficients of all constraints that hold on the set, by Farkas' lemma.
pub fn coefficients(set: &UnionSet) -> Result<UnionSet> {
    call!(isl_union_set_coefficients(take set: &UnionSet) -> UnionSet)
}

/// The rational points that satisfy all constraints with these coefficients.
pub fn solutions(coefficients: &UnionSet) -> Result<UnionSet> {
    call!(isl_union_set_solutions(take coefficients: &UnionSet) -> UnionSet)
}

/// The vertices of a convex set without existential variables.
pub fn vertices(convex: &Set) -> Result<Vec<ParametricPoint>> {
    let mut points = Vec::new();
    for polytope in &convex.basic_sets()? {
        let vertices = call!(isl_basic_set_compute_vertices(keep polytope: &BasicSet) -> Vertices)?;
        for vertex in &vertices.all()? {
            let position = &call!(isl_vertex_get_expr(keep vertex: &Vertex) -> MultiAff)?;
            let domain = call!(isl_vertex_get_domain(keep vertex: &Vertex) -> BasicSet)?;
            let domain = &domain.to_set()?;
            points.push(call!(
                isl_pw_multi_aff_alloc(take domain: &Set, take position: &MultiAff) -> ParametricPoint
            )?);
        }
    }
    Ok(points)
}

/// A polynomial without floors that is near this one. It is nowhere less for a `sign` of 1, and
/// nowhere greater for -1.
pub fn without_floors(polynomial: &Polynomial, sign: std::ffi::c_int) -> Result<Polynomial> {
    use crate::binding::{Argument, Raw, Returned};
    unsafe extern "C" {
        fn isl_union_pw_qpolynomial_to_polynomial(polynomial: Raw, sign: std::ffi::c_int) -> Raw;
    }
    let copy = <&Polynomial>::take(&polynomial);
    // SAFETY: the function takes the copy.
    unsafe { Polynomial::adopt(isl_union_pw_qpolynomial_to_polynomial(copy, sign)) }
}

/// A simpler polynomial that agrees with this one inside `context`.
pub fn gist(polynomial: &Polynomial, context: &UnionSet) -> Result<Polynomial> {
    call!(isl_union_pw_qpolynomial_gist(take polynomial: &Polynomial, take context: &UnionSet) -> Polynomial)
}

pub fn gist_params(polynomial: &Polynomial, context: &Set) -> Result<Polynomial> {
    call!(isl_union_pw_qpolynomial_gist_params(take polynomial: &Polynomial, take context: &Set) -> Polynomial)
}

/// The tree of one band that runs instances in the lexicographic order of `{ instance -> time }`.
pub fn tree_of(times: &UnionMap) -> Result<Schedule> {
    let leaf = Schedule::leaf(&times.domain()?)?;
    if times.is_empty()? {
        return Ok(leaf);
    }
    let times = &times.padded()?;
    leaf.insert(&call!(isl_multi_union_pw_aff_from_union_map(take times: &UnionMap) -> Band)?)
}
