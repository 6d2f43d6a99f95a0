//! What moves only once, for the arrays that stay on their ranks.
//!
//! Such an array goes to its owners before the first region that reads it, and comes back when host
//! code needs it whole. Of 100 rows on 4 ranks, 75 travel each way.

use tilewright_isl::{Dim, Set};
use tilewright_model::Result;
use tilewright_partition::TemplateId;

use super::Job;
use crate::analysis::Residence;
use crate::boxes::{has_open_rows, used_elements};
use crate::distributed::Distributed;

/// What moves once for an array that stays on its ranks through many calls.
#[derive(Debug, Clone)]
pub struct ResidentArray {
    pub name: String,
    /// The elements that other ranks than rank 0 own.
    pub elements: i64,
    pub element_bytes: i64,
    /// Whether the region needs their old values from rank 0.
    pub is_scattered: bool,
    pub is_written: bool,
}

impl Distributed {
    /// The user's arrays that the region leaves on the ranks.
    pub fn residents(&self, ranks: usize, sizes: &[(String, i64)]) -> Result<Vec<ResidentArray>> {
        let job = Job::new(self, ranks, sizes);
        let scop = job.scop();
        let mut residents = Vec::new();
        for array in self.program().storage.iter().map(|stored| stored.array) {
            let owner = self.partition().owner(scop, array)?;
            let is_users = scop[array].binding.is_some() && owner.template != TemplateId::ROOT;
            if self.residence() != Residence::Resident || !is_users {
                continue;
            }
            let mut elements = job.all_elements(array)?;
            if has_open_rows(scop, array) {
                elements = between_ends(&elements, &used_elements(scop, array)?.at(sizes)?)?;
            }
            let template = self.partition().template(owner.template);
            let rank_of = owner.cell.apply_range(&template.owner(ranks, sizes)?)?;
            let root = rank_of.range()?.fix(Dim::Set, 0, 0)?;
            let on_root = rank_of.intersect_range(&root)?.domain()?;
            residents.push(ResidentArray {
                name: scop[array].name.clone(),
                elements: elements.subtract(&on_root)?.count()?,
                element_bytes: job.element_bytes(array),
                is_scattered: !self.overwrites(array)?,
                is_written: scop.is_written(array),
            });
        }
        Ok(residents)
    }
}

/// `{ e in elements : lexmin(used) <= e <= lexmax(used) }`.
fn between_ends(elements: &Set, used: &Set) -> Result<Set> {
    let earlier = elements.space()?.lex_lt()?;
    let from_first = used.apply(&earlier)?.union(used)?;
    let to_last = used.apply(&earlier.reverse()?)?.union(used)?;
    Ok(elements
        .intersect(&from_first)?
        .intersect(&to_last)?
        .coalesce()?)
}
