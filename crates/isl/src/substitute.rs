//! Replacing parameters by expressions, and dimensions by parameters.
//!
//! isl can substitute for the coordinates of a tuple, but not for parameters. So to put `2m` in the
//! place of `n` in `[n] -> { S[i] : i < n }`, the parameter first becomes a further coordinate, as
//! in `{ [i, n] : i < n }`. The result is the preimage of that under `[m] -> { S[i] -> [i, 2m] }`.

use crate::{Dim, Error, Map, PwAff, Result, Set, Space, UnionMap, UnionSet};

/// Parameters, each with the function of parameters that takes its place. All are replaced at once.
pub type Substitution = [(String, PwAff)];

methods!(Set {
    fn move_dims(take self, keep to: Dim, keep at: usize, keep from: Dim, keep first: usize, keep count: usize) -> Set = isl_set_move_dims;
});

methods!(PwAff {
    fn move_dims(take self, keep to: Dim, keep at: usize, keep from: Dim, keep first: usize, keep count: usize) -> PwAff = isl_pw_aff_move_dims;
});

methods!(Space {
    fn without_params(take self) -> Space = isl_space_drop_all_params;
});

/// The positions of the replaced parameters, last first, and `{ x -> [x, their values] }`.
fn extension(space: &Space, values: &Substitution) -> Result<(Vec<usize>, Map)> {
    let tuple = space.without_params()?;
    let mut functions = (0..tuple.dim(Dim::Set)?)
        .map(|at| PwAff::coordinate(&tuple, at))
        .collect::<Result<Vec<_>>>()?;
    let mut positions = Vec::new();
    for (position, name) in space.parameter_names()?.iter().enumerate().rev() {
        if let Some((_, value)) = values.iter().find(|(replaced, _)| replaced == name) {
            positions.push(position);
            functions.push(value.on(&tuple)?);
        }
    }
    Ok((
        positions,
        Map::from_functions(&tuple.universe()?, &functions)?,
    ))
}

impl Set {
    /// `{ x : x in self at p = values(q) }`, a set in the parameters `q` and those that stay.
    ///
    /// ```
    /// use tilewright_isl::Set;
    ///
    /// let set: Set = "[n] -> { S[i] : 0 <= i < n }".parse()?;
    /// let doubled = set.substitute(&[("n".to_owned(), "[n] -> { [(2n)] }".parse()?)])?;
    /// assert!(doubled.is_equal(&"[n] -> { S[i] : 0 <= i < 2n }".parse()?)?);
    /// # Ok::<(), tilewright_isl::Error>(())
    /// ```
    pub fn substitute(&self, values: &Substitution) -> Result<Set> {
        if self.space()?.is_params()? {
            return self.with_empty_tuple()?.substitute(values)?.params();
        }
        let (positions, extend) = extension(&self.space()?, values)?;
        if positions.is_empty() {
            return Ok(self.clone());
        }
        let mut extended = self.flatten()?.without_name()?;
        for position in positions {
            extended = extended.move_dims(Dim::Set, extended.rank()?, Dim::Param, position, 1)?;
        }
        extended.apply(&extend.reverse()?)
    }

    /// The set with the dimensions of these names turned into parameters. Its tuple keeps its name.
    ///
    /// ```
    /// use tilewright_isl::Set;
    ///
    /// let row = "{ S[i, j] : 0 <= j <= i }".parse::<Set>()?.dims_to_params(&["i"])?;
    /// assert!(row.is_equal(&"[i] -> { S[j] : 0 <= j <= i }".parse()?)?);
    /// # Ok::<(), tilewright_isl::Error>(())
    /// ```
    pub fn dims_to_params(&self, names: &[&str]) -> Result<Set> {
        let mut set = self.clone();
        for name in names {
            let dims = (0..set.rank()?)
                .map(|at| set.dim_name(Dim::Set, at))
                .collect::<Result<Vec<_>>>()?;
            let position = dims.iter().position(|dim| dim.as_deref() == Some(name));
            let position = position
                .ok_or_else(|| Error::Failed(format!("the set has no dimension named {name}")))?;
            let space = set.space()?;
            let bound =
                PwAff::coordinate(&space, position)?.eq_set(&PwAff::parameter(&space, name)?)?;
            set = set.intersect(&bound)?.project_out(Dim::Set, position, 1)?;
        }
        match self.name()? {
            Some(name) => set.with_name(&name),
            None => Ok(set),
        }
    }
}

impl PwAff {
    /// `x -> self(x)` at `p = values(q)`.
    ///
    /// ```
    /// use tilewright_isl::PwAff;
    ///
    /// let function: PwAff = "[m] -> { [(3m)] : m > 0 }".parse()?;
    /// let result = function.substitute(&[("m".to_owned(), "[x] -> { [(2x + 2)] }".parse()?)])?;
    /// assert!(result.is_equal(&"[x] -> { [(6x + 6)] : x >= 0 }".parse()?)?);
    /// # Ok::<(), tilewright_isl::Error>(())
    /// ```
    pub fn substitute(&self, values: &Substitution) -> Result<PwAff> {
        let space = self.domain_space()?;
        if space.is_params()? {
            return self
                .on(&Space::anonymous(0)?)?
                .substitute(values)?
                .of_params();
        }
        let (positions, extend) = extension(&space, values)?;
        if positions.is_empty() {
            return Ok(self.clone());
        }
        let mut function = self.clone();
        for (end, position) in (space.dim(Dim::Set)?..).zip(positions) {
            function = function.move_dims(Dim::In, end, Dim::Param, position, 1)?;
        }
        function.after(&extend)
    }
}

impl UnionSet {
    /// [`Set::substitute`] in each space.
    pub fn substitute(&self, values: &Substitution) -> Result<UnionSet> {
        let mut sets = Vec::new();
        for set in self.sets()? {
            sets.push(set.substitute(values)?);
        }
        UnionSet::from_sets(&sets)
    }
}

impl UnionMap {
    /// [`Set::substitute`] on the pairs.
    pub fn substitute(&self, values: &Substitution) -> Result<UnionMap> {
        self.wrap()?.substitute(values)?.unwrap()
    }
}
