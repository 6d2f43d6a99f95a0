//! The sum of a formula over a set, step by step.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{self as isl, Set};

use crate::chambers::{Chamber, chambers, normals_of};
use crate::cones::decompose;
use crate::error::{Error, Result};
use crate::formula::Formula;
use crate::piecewise::{Piece, Piecewise};
use crate::polytope::{Polytope, variable_name};
use crate::{constraint, series};

/// The sum of `weight(x)` over `x in set`. The weight calls the coordinates by [`variable_name`].
pub fn weighted_count(set: &Set, weight: &Formula) -> Result<Piecewise> {
    weighted_count_around(set, weight, &set.params()?.space()?.universe()?)
}

/// The same sum, on a set of parameter values that includes the `wanted` ones. Elsewhere it is 0.
pub fn weighted_count_around(set: &Set, weight: &Formula, wanted: &Set) -> Result<Piecewise> {
    let rank = set.rank()?;
    let coordinates = (0..rank).map(variable_name).collect_vec();
    let wants_all = wanted.is_obviously_universe()?;
    let mut settled = wanted.space()?.universe()?;
    let disjoint = set.coalesce()?.compute_divs()?.make_disjoint()?;
    let mut sum = Piecewise::default();
    for convex in disjoint.pieces()? {
        // A parameter that the cases so far have fixed simplifies all later pieces.
        let convex = convex.intersect_params(&settled.affine_hull()?)?;
        if convex.is_empty()? {
            continue;
        }
        if !convex.is_bounded()? {
            return Err(Error::Unbounded);
        }
        // Fewer inequalities and dimensions mean far fewer vertices.
        let convex = isl::plain::without_redundancies(&convex.detect_equalities()?)?;
        for constraints in constraint::of_pieces(&convex, &coordinates)? {
            let polytope = Polytope::new(rank, &constraints, weight);
            let found = chambers(&polytope, wanted)?;
            sum = sum.add(&sum_over_chambers(&polytope, found.chambers)?)?;
            if !wants_all {
                settled = settled.intersect(&found.settled)?.coalesce()?;
                sum = sum.within(&settled)?;
            }
        }
    }
    sum.merged()
}

/// In each chamber, the sum of what the cones at its vertices give.
fn sum_over_chambers(polytope: &Polytope, chambers: Vec<Chamber>) -> Result<Piecewise> {
    let all_vertices = chambers.iter().flat_map(|chamber| &chamber.vertices);
    let mut decomposed = Vec::new();
    for vertex in all_vertices.unique_by(|vertex| &vertex.basis) {
        decomposed.push((vertex, decompose(&normals_of(polytope, &vertex.basis))?));
    }
    let all_cones = decomposed.iter().flat_map(|(_, cones)| cones);
    let rays = all_cones.flat_map(|cone| &cone.rays).collect_vec();
    let direction = series::direction(polytope.variables.len(), &rays);

    let mut of_vertex = BTreeMap::new();
    for (vertex, cones) in &decomposed {
        let mut sum = Formula::default();
        for cone in cones {
            sum += &series::constant_term(polytope, cone, &vertex.position, &direction)?;
        }
        of_vertex.insert(&vertex.basis, sum);
    }
    let mut pieces = Vec::new();
    for chamber in &chambers {
        let mut formula = Formula::default();
        for vertex in &chamber.vertices {
            let addend = &of_vertex[&vertex.basis];
            isl::spend(addend.terms().len())?;
            formula += addend;
        }
        let domain = chamber.domain.clone();
        pieces.push(Piece { domain, formula });
    }
    Ok(Piecewise::new(pieces))
}
