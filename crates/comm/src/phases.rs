//! The largest subtrees of the original order with no flow between ranks inside.

use tilewright_isl::Map;
use tilewright_model::{ArrayId, Flow, Loop, Mark, Result, Scop, StatementId, Tree};

type Arrange<'a> = &'a mut dyn FnMut(&[Loop], &Tree) -> Result<Tree>;

/// `{ source instance -> sink instance }` on different ranks.
#[derive(Clone)]
struct Crossing {
    source: StatementId,
    sink: StatementId,
    pairs: Map,
}

struct Cutter<'a> {
    outer: Vec<Loop>,
    count: usize,
    arrange: Arrange<'a>,
}

pub fn cut(scop: &Scop, remote: &[(ArrayId, Flow)], arrange: Arrange) -> Result<Tree> {
    let crossing =
        |(_, flow): &(ArrayId, Flow)| Ok(Crossing { source: flow.source, sink: flow.sink, pairs: flow.instances()? });
    let crossings = remote.iter().map(crossing).collect::<Result<Vec<_>>>()?;
    Cutter { outer: Vec::new(), count: 0, arrange }.cut(&scop.order, &crossings)
}

fn inside(trees: &[Tree], crossings: &[Crossing]) -> Vec<Crossing> {
    let statements: Vec<_> = trees.iter().flat_map(Tree::statements).collect();
    crossings.iter().filter(|it| statements.contains(&it.source) && statements.contains(&it.sink)).cloned().collect()
}

impl Cutter<'_> {
    /// `crossings` are those within one iteration of the outer loops.
    fn cut(&mut self, tree: &Tree, crossings: &[Crossing]) -> Result<Tree> {
        let crossings = inside(std::slice::from_ref(tree), crossings);
        match tree {
            Tree::Loop(around, body) if !crossings.is_empty() => {
                let mut tied = Vec::new();
                for it in crossings {
                    let pairs = it.pairs.intersect(&around.of(it.source).eq_map(around.of(it.sink))?)?;
                    tied.extend((!pairs.is_empty()?).then_some(Crossing { pairs, ..it }));
                }
                self.outer.push(around.clone());
                let body = self.cut(body, &tied)?;
                self.outer.pop();
                Ok(around.clone().around(body))
            }
            Tree::Sequence(children) if !crossings.is_empty() => {
                let (mut parts, mut rest) = (Vec::new(), &children[..]);
                while !rest.is_empty() {
                    let local =
                        (1..=rest.len()).take_while(|length| inside(&rest[..*length], &crossings).is_empty()).count();
                    let group;
                    (group, rest) = rest.split_at(local.max(1));
                    parts.push(self.cut(&Tree::sequence(group.to_vec()), &crossings)?);
                }
                Ok(Tree::sequence(parts))
            }
            _ => {
                self.count += 1;
                Ok(Tree::Mark(Mark::Phase(self.count - 1), Box::new((self.arrange)(&self.outer, tree)?)))
            }
        }
    }
}
