use tilewright_model::verify::Program;

use super::*;
use crate::examples::{self, Example, SQUARE};
use crate::{Rationale, Strategy, tile};

fn run(example: &Example, text: &str) -> Result<Tree> {
    let program = Program::original(example.scop.clone());
    let plan = Script::parse(text)?.parts[0].run(&program, Reordering::Exact)?;
    Ok(plan.tree().clone())
}

fn two_sweeps() -> Example {
    let statements = [
        (
            "S[t, i] : 0 <= t < N and 0 < i < N",
            "B[i] = A[i - 1] + A[i + 1];",
        ),
        ("T[t, i] : 0 <= t < N and 0 < i < N", "A[i] = B[i];"),
    ];
    Example::ordered("S[t, i] -> [t, 0, i]; T[t, i] -> [t, 1, i]", &statements)
}

fn row_sums() -> Example {
    let statements = [
        ("S[i] : 0 <= i < N", "A[i] = 0;"),
        ("T[i, j] : 0 <= i < N and 0 <= j < N", "A[i] += B[i][j];"),
    ];
    Example::ordered("S[i] -> [i, 0, 0]; T[i, j] -> [i, 1, j]", &statements)
}

#[test]
fn steps_give_their_loops() {
    let rows = [
        (
            examples::copy(),
            "interchange i j\nparallel j\nvectorise i",
            "parallel loop vector loop S",
        ),
        (
            examples::copy(),
            "reverse j # backwards\r\n\r\n  JAM i 4",
            "interleaved(4) loop loop S",
        ),
        (
            examples::copy(),
            "jam i 4\nvectorise j",
            "interleaved(4) vector loop loop S",
        ),
        (
            two_sweeps(),
            "skew i by 2*t\nshift T.i by 1\nfuse i\ntile t 4 i 8\nskew i_tile by t_tile\n\
             interchange t_tile i_tile\nparallel t_tile",
            "wavefronts parallel tiles(4) loop loop { S; T }",
        ),
        (
            row_sums(),
            "distribute i\ninterchange T.i j",
            "{ loop S; loop loop T }",
        ),
        (
            row_sums(),
            "sink S into j at 0\ninterchange i j",
            "loop loop { S; T }",
        ),
        (
            examples::copy(),
            "order {\n S[i, j] -> [floor(j/4), i, j] }\nparallel c0",
            "parallel tiles(4) loop loop S",
        ),
    ];
    for (example, text, expected) in rows {
        assert_eq!(
            example.verified(&run(&example, text).unwrap()),
            expected,
            "{text}"
        );
    }
}

#[test]
fn a_faulty_step_is_marked_and_explained() {
    let upwind = || Example::new(&[(SQUARE, "A[i][j] = A[i - 1][j + 1];")]);
    let rows = [
        (
            upwind(),
            "parallel j\n",
            "interchange i j",
            "no longer runs after S[1, 2], though both use A[1, 2]",
        ),
        (upwind(), "", "parallel i", "run in parallel"),
        (two_sweeps(), "", "fuse i", "no longer runs after"),
        (upwind(), "tile i 4\n", "reverse k", "no loop is named `k`"),
        (upwind(), "", "skew j by k", "`k` is no size"),
        (upwind(), "", "skew j by i*i", "is not affine"),
        (upwind(), "", "tile i 0", "not how `tile` is used"),
        (upwind(), "", "twist i", "is no step"),
        (upwind(), "", "vectorise i", "has a loop inside"),
        (row_sums(), "", "interchange i j", "not perfectly nested"),
        (row_sums(), "", "tile i 4 j 4", "S lies in no loop j"),
    ];
    for (example, legal, faulty, complaint) in rows {
        let Err(Error::Invalid(refusal)) = run(&example, &format!("{legal}{faulty}\n")) else {
            panic!("{faulty} was not refused");
        };
        assert!(refusal.message.contains(complaint), "{refusal}");
        assert_eq!(
            refusal.span,
            Some(Span::from(legal.len()..legal.len() + faulty.len()))
        );
    }
}

#[test]
fn the_script_of_a_plan_gives_its_order() -> Result<()> {
    let rows = [
        (two_sweeps(), Strategy::Affine, "fuse"),
        (two_sweeps(), Strategy::Diamond, "order"),
        (
            examples::recurrence(),
            Strategy::Affine,
            "skew j_tile by i_tile",
        ),
        (examples::matrix_product(), Strategy::Affine, "tile"),
    ];
    for (example, strategy, step) in rows {
        let mut example = example.with_tile_sizes(&[4]);
        example.options.strategy = Some(strategy);
        let rationale = &mut Rationale::default();
        let tree = tile(
            &example.scop,
            &example.options,
            &[],
            example.order(),
            rationale,
        )?;
        let program = Program::original(example.scop.clone());
        let text = steps_for(&program, &tree, Reordering::Exact)?.unwrap();
        assert!(text.contains(step), "{text}");

        let order_of = |tree: &Tree| -> Result<_> {
            let schedule = tilewright_formats::schedule_tree(tree)?;
            let times = schedule
                .to_map()?
                .intersect_domain(&schedule.instances()?)?;
            let at_nine = times.intersect_params(&"[N] -> { : N = 9 }".parse()?)?;
            Ok(at_nine.lex_lt(&at_nine)?)
        };
        assert!(
            order_of(&run(&example, &text)?)?.is_equal(&order_of(&tree)?)?,
            "{text}"
        );
    }
    Ok(())
}
