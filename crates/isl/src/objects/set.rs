//! Sets of integer tuples.

use super::Id;
use crate::{Dim, Map, Point, PwAff, Result, Set, Space, UnionSet};

object!(pub(crate) BasicSet, isl_basic_set_free, isl_basic_set_copy);

methods!(Set {
    pub fn space(keep self) -> Space = isl_set_get_space;
    pub fn dim(keep self, keep kind: Dim) -> usize = isl_set_dim;
    pub fn dim_name(keep self, keep kind: Dim, keep position: usize) -> Option<String> = isl_set_get_dim_name;
    pub fn name(keep self) -> Option<String> = isl_set_get_tuple_name;
    pub fn with_name(take self, keep name: &str) -> Set = isl_set_set_tuple_name;
    pub fn with_dim_name(take self, keep kind: Dim, keep position: usize, keep name: &str) -> Set = isl_set_set_dim_name;
    pub fn without_name(take self) -> Set = isl_set_reset_tuple_id;

    pub fn is_empty(keep self) -> bool = isl_set_is_empty;
    pub fn is_bounded(keep self) -> bool = isl_set_is_bounded;
    /// Whether the tuples are pairs, as in `{ [a -> b] }`.
    pub fn is_wrapping(keep self) -> bool = isl_set_is_wrapping;
    pub fn is_subset(keep self, keep other: &Set) -> bool = isl_set_is_subset;
    pub fn is_equal(keep self, keep other: &Set) -> bool = isl_set_is_equal;
    pub fn is_disjoint(keep self, keep other: &Set) -> bool = isl_set_is_disjoint;
    pub fn is_obviously_universe(keep self) -> bool = isl_set_plain_is_universe;
    pub fn involves(keep self, keep kind: Dim, keep first: usize, keep count: usize) -> bool = isl_set_involves_dims;
    /// The number of convex pieces in the current representation.
    pub fn piece_count(keep self) -> usize = isl_set_n_basic_set;

    /// The set with the parameters of `space` first, in their order.
    pub fn align_params(take self, take space: &Space) -> Set = isl_set_align_params;
    pub fn union(take self, take other: &Set) -> Set = isl_set_union;
    pub fn intersect(take self, take other: &Set) -> Set = isl_set_intersect;
    pub fn intersect_params(take self, take params: &Set) -> Set = isl_set_intersect_params;
    pub fn subtract(take self, take other: &Set) -> Set = isl_set_subtract;
    pub fn complement(take self) -> Set = isl_set_complement;
    pub fn apply(take self, take map: &Map) -> Set = isl_set_apply;
    /// The parameter values for which the set is not empty.
    pub fn params(take self) -> Set = isl_set_params;
    /// A set of parameter values as a set of empty tuples.
    pub fn with_empty_tuple(take self) -> Set = isl_set_from_params;
    fn try_coalesce(take self) -> Set = isl_set_coalesce;
    pub fn detect_equalities(take self) -> Set = isl_set_detect_equalities;
    /// A simpler set that agrees with this one inside `context`.
    pub fn gist(take self, take context: &Set) -> Set = isl_set_gist;
    pub fn gist_params(take self, take context: &Set) -> Set = isl_set_gist_params;
    /// A superset without existential variables or floors.
    pub fn remove_divs(take self) -> Set = isl_set_remove_divs;
    pub fn compute_divs(take self) -> Set = isl_set_compute_divs;
    /// `{ [x -> e] }`, where `e` are the existential variables of the point `x`.
    pub(crate) fn lift(take self) -> Set = isl_set_lift;
    pub fn make_disjoint(take self) -> Set = isl_set_make_disjoint;
    pub fn lexmin(take self) -> Set = isl_set_lexmin;
    pub fn lexmax(take self) -> Set = isl_set_lexmax;
    /// The least value of a coordinate, as a function of the parameters.
    pub fn dim_min(take self, keep position: usize) -> PwAff = isl_set_dim_min;
    pub fn dim_max(take self, keep position: usize) -> PwAff = isl_set_dim_max;
    /// The least value of a coordinate over all parameter values, if there is one.
    pub fn least(take self, keep position: usize) -> Option<i64> = isl_set_dim_min_val;
    pub fn greatest(take self, keep position: usize) -> Option<i64> = isl_set_dim_max_val;


    pub fn add_dims(take self, keep kind: Dim, keep count: usize) -> Set = isl_set_add_dims;
    pub fn project_out(take self, keep kind: Dim, keep first: usize, keep count: usize) -> Set = isl_set_project_out;
    pub fn without_params(take self) -> Set = isl_set_project_out_all_params;
    pub fn drop_unused_params(take self) -> Set = isl_set_drop_unused_params;
    pub fn fix(take self, keep kind: Dim, keep position: usize, take value: i64) -> Set = isl_set_fix_val;
    /// `{ [a, b] : a in self and b in other }`.
    pub fn flat_product(take self, take other: &Set) -> Set = isl_set_flat_product;
    pub fn flatten(take self) -> Set = isl_set_flatten;
    pub fn unwrap(take self) -> Map = isl_set_unwrap;
    /// `{ a -> a + d : d in self }`.
    pub fn translation(take self) -> Map = isl_set_translation;
    pub fn identity(take self) -> Map = isl_set_identity;
    /// `{ a -> b : a in self and b in range }`.
    pub fn to(take self, take range: &Set) -> Map = isl_map_from_domain_and_range;
    /// `{ a -> [] : a in self }`.
    pub fn to_nothing(take self) -> Map = isl_map_from_domain;
    pub fn to_union(take self) -> UnionSet = isl_union_set_from_set;
    /// The function that is 1 on the set and 0 elsewhere.
    pub fn indicator(take self) -> PwAff = isl_set_indicator_function;

    fn simple_hull(take self) -> BasicSet = isl_set_simple_hull;
    fn equalities(take self) -> BasicSet = isl_set_affine_hull;
    fn facets(take self) -> BasicSet = isl_set_polyhedral_hull;
    fn sample_point(take self) -> Point = isl_set_sample_point;
    fn project_out_param_id(take self, take id: &Id) -> Set = isl_set_project_out_param_id;
});

methods!(BasicSet {
    pub(crate) fn to_set(take self) -> Set = isl_set_from_basic_set;
});

parts!(Set {
    pub(crate) fn basic_sets -> BasicSet = isl_set_foreach_basic_set;
});

impl Set {
    /// All values of no parameters: the condition that always holds.
    pub fn always() -> Result<Set> {
        Space::unit()?.universe()
    }

    pub fn rank(&self) -> Result<usize> {
        self.dim(Dim::Set)
    }

    /// The convex pieces whose union is the set. They may overlap.
    pub fn pieces(&self) -> Result<Vec<Set>> {
        self.basic_sets()?.iter().map(BasicSet::to_set).collect()
    }

    /// A convex superset, bounded by translates of the set's own constraints.
    pub fn hull(&self) -> Result<Set> {
        self.simple_hull()?.to_set()
    }

    /// The least set that contains this one and is given by equalities alone.
    pub fn affine_hull(&self) -> Result<Set> {
        self.equalities()?.to_set()
    }

    /// The convex hull, once existential variables are dropped.
    pub fn polyhedral_hull(&self) -> Result<Set> {
        self.facets()?.to_set()
    }

    /// The same set in as few pieces as isl finds. isl sometimes fails here, which loses nothing.
    pub fn coalesce(&self) -> Result<Set> {
        match self.try_coalesce() {
            Err(crate::Error::Failed(_)) => Ok(self.clone()),
            result => result,
        }
    }

    /// Some point of the set.
    pub fn sample(&self) -> Result<Option<Point>> {
        let point = self.sample_point()?;
        Ok((!point.is_void()?).then_some(point))
    }

    /// The set with the parameter `name` existentially quantified.
    pub fn project_out_param(&self, name: &str) -> Result<Set> {
        self.project_out_param_id(&Id::new(name)?)
    }

    /// The set at the given parameter values, which are then no longer parameters.
    pub fn at(&self, values: &[(String, i64)]) -> Result<Set> {
        let names = self.space()?.parameter_names()?;
        let mut set = self.clone();
        for (position, name) in names.iter().enumerate().rev() {
            if let Some((_, value)) = values.iter().find(|(given, _)| given == name) {
                set =
                    set.fix(Dim::Param, position, *value)?
                        .project_out(Dim::Param, position, 1)?;
            }
        }
        Ok(set)
    }

    /// The set with its first coordinates turned into parameters of these names.
    pub fn bind_leading(&self, names: &[String]) -> Result<Set> {
        self.equate_leading(names)?
            .project_out(Dim::Set, 0, names.len())
    }

    /// `{ x in self : x's first coordinates equal the parameters of these names }`.
    pub fn equate_leading(&self, names: &[String]) -> Result<Set> {
        let space = self.space()?;
        let mut set = self.clone();
        for (position, name) in names.iter().enumerate() {
            let equal =
                PwAff::coordinate(&space, position)?.eq_set(&PwAff::parameter(&space, name)?)?;
            set = set.intersect(&equal)?;
        }
        Ok(set)
    }
}

methods!(Point {
    fn is_void(keep self) -> bool = isl_point_is_void;
    pub fn space(keep self) -> Space = isl_point_get_space;
    fn coordinate(keep self, keep kind: Dim, keep position: usize) -> i64 = isl_point_get_coordinate_val;
    pub fn to_set(take self) -> Set = isl_set_from_point;
});

impl Point {
    pub fn coordinates(&self) -> Result<Vec<i64>> {
        (0..self.space()?.dim(Dim::Set)?)
            .map(|position| self.coordinate(Dim::Set, position))
            .collect()
    }

    pub fn parameters(&self) -> Result<Vec<(String, i64)>> {
        let names = self.space()?.parameter_names()?.into_iter().enumerate();
        names
            .map(|(position, name)| Ok((name, self.coordinate(Dim::Param, position)?)))
            .collect()
    }
}
