//! The least extents that hold all elements that a fragment uses.
//!
//! `a[i][j + 1]` for `0 <= i < N` and `0 <= j < M` gives `a[N][M + 1]`.

use std::collections::BTreeMap;

use itertools::Itertools;
use tilewright_isl::{Map, PwAff, Set};
use tilewright_model::{Result, Scop};

/// The factor of each size, and a constant.
type Size = (BTreeMap<String, i64>, i64);

/// For each dimension, sizes of which the greatest is the extent. The first may have none.
pub struct Extents(Vec<Vec<Size>>);

impl Extents {
    /// Such as `a[N][M + 1]`, or `(*a)[M]` if the first extent is unknown.
    pub fn declarator(&self, name: &str) -> String {
        let brackets = |sizes: &Vec<Size>| {
            let greatest = sizes
                .iter()
                .map(written)
                .reduce(|one, other| format!("max({one}, {other})"));
            greatest.map_or(String::new(), |extent| format!("[{extent}]"))
        };
        let all = self.0.iter().map(brackets).join("");
        match &self.0[..] {
            [first] if first.is_empty() => format!("*{name}"),
            [first, ..] if first.is_empty() => format!("(*{name}){all}"),
            _ => format!("{name}{all}"),
        }
    }

    pub fn rank(&self) -> usize {
        self.0.len()
    }

    pub fn has_maximum(&self) -> bool {
        self.0.iter().any(|sizes| sizes.len() > 1)
    }
}

fn written((factors, constant): &Size) -> String {
    let in_order = factors.iter().sorted_by_key(|(_, factor)| **factor < 0);
    let mut terms = in_order
        .map(|(name, factor)| match factor {
            1 => name.clone(),
            -1 => format!("-{name}"),
            _ => format!("{factor} * {name}"),
        })
        .collect_vec();
    if *constant != 0 || terms.is_empty() {
        terms.push(constant.to_string());
    }
    terms.join(" + ").replace("+ -", "- ")
}

/// The extents of each array whose rows start at 0 and have an affine length in the `sizes`.
pub fn extents(scops: &[Scop], sizes: &[&str]) -> Result<BTreeMap<String, Extents>> {
    let mut used = BTreeMap::<&str, Set>::new();
    for scop in scops {
        for array in scop.array_ids().filter(|array| scop[*array].rank() > 0) {
            for (_, access) in scop.accesses_to(array) {
                let mut elements = access.relation.range()?;
                if let Some(known) = used.get(scop[array].name.as_str()) {
                    elements = elements.union(known)?;
                }
                used.insert(&scop[array].name, elements.coalesce()?);
            }
        }
    }
    let mut all = BTreeMap::new();
    for (name, elements) in used {
        let dimensions = 0..elements.rank()?;
        let extents: Vec<_> = dimensions
            .map(|dimension| extent(&elements, dimension, sizes))
            .try_collect()?;
        if extents[1..].iter().all(|sizes| !sizes.is_empty()) {
            all.insert(name.to_owned(), Extents(extents));
        }
    }
    Ok(all)
}

/// Empty if a subscript may be negative, or has no affine bound.
fn extent(elements: &Set, dimension: usize, sizes: &[&str]) -> Result<Vec<Size>> {
    let only = PwAff::coordinate(&elements.space()?, dimension)?;
    let subscripts = Map::from_functions(elements, [&only])?
        .range()?
        .remove_divs()?;
    if !matches!(subscripts.least(0)?, Some(0..)) || !subscripts.is_bounded()? {
        return Ok(Vec::new());
    }
    let hull = subscripts.hull()?;
    let bounded = if hull.is_bounded()? { hull } else { subscripts };
    let mut greatest = BTreeMap::<BTreeMap<String, i64>, i64>::new();
    for (_, last) in bounded.dim_max(0)?.pieces()? {
        let Some(length) = last.plus(1)?.linear()? else {
            return Ok(Vec::new());
        };
        if length
            .parameters
            .iter()
            .any(|(name, _)| !sizes.contains(&name.as_str()))
        {
            return Ok(Vec::new());
        }
        let constant = greatest.entry(length.parameters.into_iter().collect());
        let constant = constant.or_insert(length.constant);
        *constant = length.constant.max(*constant);
    }
    Ok(greatest.into_iter().collect())
}
