//! Transitive closures by several methods, of which the tightest result is kept.
//!
//! isl's closure is exact for translations and often a wide superset otherwise. For
//! `{ [i] -> [2i] : 0 < i < 20 }` it joins 1 to 3, which no path does. Composing the relation with
//! itself until nothing new appears gives the exact answer in three rounds.
//!
//! | Method | Source |
//! | --- | --- |
//! | Iteration | Bielecki, Klimek, Palkowski and Beletska, "An iterative algorithm of computing the transitive closure of a union of parameterized affine integer tuple relations", 2010 |
//! | Splitting | Kelly, Pugh, Rosser and Shpeisman, "Transitive closure of infinite graphs and its applications", 1996 |
//! | Basis vectors | Bielecki, Kraska and Klimek, "Using basis dependence distance vectors to calculate the transitive closure of dependence relations", 2014 |

use crate::{Budget, Closure, Dim, Error, Map, Result, Set, UnionMap, fair_share, with_share};

/// isl operations for each method other than isl's own: a fraction of a second.
const OPERATIONS: u64 = 600_000;
/// Iteration finds the paths of up to `2^MOST_SQUARINGS` steps.
const MOST_SQUARINGS: usize = 8;
/// Iteration ends at a relation of more convex pieces.
const MOST_PIECES: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Isl,
    Iteration,
    Splitting,
    BasisVectors,
}

pub struct Tightest {
    pub closure: Closure,
    /// The methods whose results it is the intersection of.
    pub methods: Vec<Method>,
}

impl Tightest {
    /// Such as "isl's method and basis vectors".
    pub fn method(&self) -> String {
        let names = self.methods.iter().map(|method| match method {
            Method::Isl => "isl's method",
            Method::Iteration => "iteration to a fixed point",
            Method::Splitting => "splitting the relation",
            Method::BasisVectors => "basis vectors",
        });
        names.collect::<Vec<_>>().join(" and ")
    }

    /// Keeps the smaller of two supersets, or their intersection if neither holds the other.
    fn tighten(&mut self, method: Method, found: Closure, step: &UnionMap) -> Result<()> {
        let known = &self.closure.relation;
        if !found.is_exact && known.is_subset(&found.relation)? {
            return Ok(());
        }
        let mut methods = vec![method];
        let mut relation = found.relation;
        if !found.is_exact && !relation.is_subset(known)? {
            methods.splice(0..0, self.methods.iter().copied());
            relation = relation.intersect(known)?.coalesce()?;
        }
        let is_exact = found.is_exact || has_only_paths(&relation, step)?;
        self.closure = Closure { relation, is_exact };
        self.methods = methods;
        Ok(())
    }
}

/// `R+`, or else the least superset that the methods find within their budgets.
pub fn tightest(relation: &UnionMap) -> Result<Tightest> {
    let mut best = Tightest {
        closure: relation.closure()?,
        methods: vec![Method::Isl],
    };
    type Close = fn(&UnionMap) -> Result<Option<Closure>>;
    let others: [(Method, Close); 3] = [
        (Method::Iteration, by_iteration),
        (Method::Splitting, by_splitting),
        (Method::BasisVectors, by_basis_vectors),
    ];
    for (position, (method, close)) in others.into_iter().enumerate() {
        if best.closure.is_exact {
            break;
        }
        let attempt = || match close(relation)? {
            Some(found) => best.tighten(method, found, relation),
            None => Ok(()),
        };
        // The caller needs some of its budget for what it does with the closure.
        let share = fair_share(others.len() - position) / 4.0;
        match with_share(share, || Budget::of_operations(OPERATIONS).limit(attempt)) {
            Ok(()) | Err(Error::Budget | Error::Failed(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(best)
}

/// Whether `U`, a superset of `R+`, is no larger: it has no cycle, lies within `R or R.U`, and `R`
/// has finitely many pairs. Each pair of `U` then unfolds into a path.
fn has_only_paths(superset: &UnionMap, step: &UnionMap) -> Result<bool> {
    for pairs in step.wrap()?.sets()? {
        if !pairs.is_bounded()? {
            return Ok(false);
        }
    }
    let is_transitive = superset.apply_range(superset)?.is_subset(superset)?;
    let cycles = superset.intersect(&superset.domain()?.identity()?)?;
    let unfolded = step.union(&step.apply_range(superset)?)?;
    Ok(is_transitive && cycles.is_empty()? && superset.is_subset(&unfolded)?)
}

/// Repeats `U = U or U.U`. That ends if the paths have a bounded length, or soon repeat themselves.
fn by_iteration(step: &UnionMap) -> Result<Option<Closure>> {
    let mut paths = step.clone();
    for _ in 0..=MOST_SQUARINGS {
        let longer = paths.apply_range(&paths)?;
        if longer.is_subset(&paths)? {
            return Ok(Some(Closure {
                relation: paths,
                is_exact: true,
            }));
        }
        paths = paths.union(&longer)?.coalesce()?;
        if pieces(&paths)?.len() > MOST_PIECES {
            break;
        }
    }
    Ok(None)
}

fn pieces(relation: &UnionMap) -> Result<Vec<Map>> {
    let mut pieces = Vec::new();
    for map in relation.maps()? {
        pieces.extend(map.pieces()?);
    }
    Ok(pieces)
}

/// The closure by isl or by iteration, if one of them is exact, and else isl's superset.
fn of_part(part: &UnionMap) -> Result<Closure> {
    let by_isl = part.closure()?;
    if by_isl.is_exact {
        return Ok(by_isl);
    }
    match with_share(0.3, || by_iteration(part)) {
        Ok(Some(exact)) => Ok(exact),
        _ => Ok(by_isl),
    }
}

/// `(A or B)+ = A+ or (A*.B)+.A*`, where `A` is as many pieces of the relation as have an exact
/// closure together.
fn by_splitting(step: &UnionMap) -> Result<Option<Closure>> {
    let mut easy = UnionMap::from_maps([])?;
    let mut easy_paths = easy.clone();
    let mut rest = easy.clone();
    for piece in pieces(step)? {
        let more = easy.union(&piece.to_union()?)?;
        let closure = more.closure()?;
        if closure.is_exact {
            (easy, easy_paths) = (more, closure.relation);
        } else {
            rest = rest.union(&piece.to_union()?)?;
        }
    }
    if easy.is_empty()? {
        return Ok(None);
    }
    let legs = rest.union(&easy_paths.apply_range(&rest)?)?.coalesce()?;
    let Closure { relation, is_exact } = of_part(&legs)?;
    let paths = relation.union(&relation.apply_range(&easy_paths)?)?;
    Ok(Some(Closure {
        relation: paths.union(&easy_paths)?.coalesce()?,
        is_exact,
    }))
}

/// `{ x -> y : x in dom R, y in ran R, and y - x is a sum of R's distances }`, where the sums are
/// widened to all of the distances' lattice within their cone. Tuples must have one length.
fn by_basis_vectors(step: &UnionMap) -> Result<Option<Closure>> {
    let mut distances: Option<Set> = None;
    for map in step.maps()? {
        let rank = map.dim(Dim::In)?;
        let differs = distances.as_ref().is_some_and(|all| all.rank() != Ok(rank));
        if differs || map.dim(Dim::Out)? != rank {
            return Ok(None);
        }
        let more = unnamed(&map)?.deltas()?.without_params()?;
        distances = Some(match distances {
            Some(known) => known.union(&more)?,
            None => more,
        });
    }
    let Some(distances) = distances else {
        return Ok(None);
    };
    let mut origin = distances.space()?.universe()?;
    for position in 0..distances.rank()? {
        origin = origin.fix(Dim::Set, position, 0)?;
    }
    let mut sums = distances.union(&origin)?.affine_hull()?;
    let moves = distances.polyhedral_hull()?.translation()?;
    for closed in moves.to_union()?.closure()?.relation.maps()? {
        sums = sums.intersect(&closed.deltas()?)?;
    }
    let mut paths = Vec::new();
    for ends in step.domain()?.to(&step.range()?)?.maps()? {
        let mut allowed = sums.translation()?;
        for side in [Dim::In, Dim::Out] {
            if let Some(name) = ends.name(side)? {
                allowed = allowed.with_name(side, &name)?;
            }
        }
        paths.push(ends.intersect(&allowed)?);
    }
    Ok(Some(Closure {
        relation: UnionMap::from_maps(&paths)?.coalesce()?,
        is_exact: false,
    }))
}

fn unnamed(map: &Map) -> Result<Map> {
    map.without_name(Dim::In)?.without_name(Dim::Out)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The closure at fixed sizes, one step at a time.
    fn brute_force(step: &UnionMap) -> UnionMap {
        let mut paths = step.clone();
        loop {
            let longer = paths.apply_range(step).unwrap();
            if longer.is_subset(&paths).unwrap() {
                return paths;
            }
            paths = paths.union(&longer).unwrap().coalesce().unwrap();
        }
    }

    #[test]
    fn each_method_improves_on_isl_somewhere() {
        let rows = [
            ("{ [i] -> [2i] : 0 < i < 20 }", Method::Iteration, true),
            (
                "[n] -> { [i, j] -> [n - i, j + 1] : 0 <= i, j <= n and j = 0;
                          [i, j] -> [i + 1, 0] : 0 <= i, j <= n and i >= j }",
                Method::Splitting,
                true,
            ),
            (
                "[n] -> { A[i, j] -> B[j, i] : 0 <= i, j <= n;
                          B[i, j] -> A[i + floor(j/2), j + floor(j/2)] : 0 <= i, j <= n }",
                Method::BasisVectors,
                false,
            ),
        ];
        let six: Set = "[n] -> { : n = 6 }".parse().unwrap();
        for (text, method, is_exact) in rows {
            let step: UnionMap = text.parse().unwrap();
            let best = tightest(&step).unwrap();
            assert!(best.methods.contains(&method), "{text}: {}", best.method());
            assert_eq!(best.closure.is_exact, is_exact, "{text}");
            let by_isl = step.closure().unwrap().relation;
            assert!(!by_isl.is_subset(&best.closure.relation).unwrap(), "{text}");

            let paths = brute_force(&step.intersect_params(&six).unwrap());
            let found = best.closure.relation.intersect_params(&six).unwrap();
            assert!(paths.is_subset(&found).unwrap(), "{text}");
            assert_eq!(found.is_subset(&paths).unwrap(), is_exact, "{text}");
        }
    }

    #[test]
    fn every_result_holds_all_paths_and_no_more_if_it_is_exact() {
        let images = [
            "i + 1, j",
            "i, j + 2",
            "j, i",
            "2i, j",
            "i + 1, 0",
            "n - i, j + 1",
            "i + j, j",
            "i + 1, n - j",
        ];
        let guards = ["i >= j", "i < j", "j = 0", "i >= 0"];
        let five: Set = "[n] -> { : n = 5 }".parse().unwrap();
        let mut judged = 0;
        for seed in 0..16 {
            let piece = |number: usize| {
                let (image, guard) = (images[number % 8], guards[number / 8 % 4]);
                format!("[i, j] -> [{image}] : 0 <= i, j <= n and {guard}")
            };
            let text = format!(
                "[n] -> {{ {}; {} }}",
                piece(7 * seed),
                piece(11 * seed + 3 + seed / 8)
            );
            let step: UnionMap = text.parse().unwrap();
            let Ok(best) = crate::with_budget(2_000_000, || tightest(&step)) else {
                continue;
            };
            judged += 1;
            let paths = brute_force(&step.intersect_params(&five).unwrap());
            let found = best.closure.relation.intersect_params(&five).unwrap();
            assert!(
                paths.is_subset(&found).unwrap(),
                "{text}: {}",
                best.method()
            );
            assert!(
                !best.closure.is_exact || found.is_subset(&paths).unwrap(),
                "{text}: {}",
                best.method()
            );
        }
        assert!(judged >= 12, "only {judged} closures fit the budget");
    }
}
