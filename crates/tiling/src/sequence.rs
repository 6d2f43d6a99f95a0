//! Running a pass on each child of a sequence.

use tilewright_isl::{fair_share, with_share};
use tilewright_model::{Result, Tree};

/// The sequence of what `pass` makes of each child of `part`. A leaf stays as it is.
pub fn map_children(part: &Tree, pass: impl FnMut(&Tree) -> Result<Tree>) -> Result<Tree> {
    if part.children().is_empty() {
        return Ok(part.clone());
    }
    let children: Result<Vec<Tree>> = part.children().iter().map(pass).collect();
    Ok(Tree::sequence(children?))
}

/// Like [`map_children`], where one child cannot spend the budget that the later ones need.
pub fn map_children_fairly(
    part: &Tree,
    mut pass: impl FnMut(&Tree) -> Result<Tree>,
) -> Result<Tree> {
    let is_nest = |child: &Tree| child.depth() > 0;
    let mut nests_left = part
        .children()
        .iter()
        .filter(|child| is_nest(child))
        .count();
    map_children(part, |child| {
        let share = fair_share(nests_left);
        if is_nest(child) {
            nests_left -= 1;
        }
        with_share(share, || pass(child))
    })
}
