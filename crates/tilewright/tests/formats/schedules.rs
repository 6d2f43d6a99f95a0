//! A user's own order, given with `--schedule`.

use crate::*;

#[test]
fn tile_sizes_tile_a_users_schedule_as_it_stands() {
    let program = "#include <stdio.h>\nint main(void) { static double a[20][20], b[20][20];\n#pragma scop\n\
        for (int i = 0; i < 20; i++) for (int j = 0; j < 20; j++) { a[i][j] = i - j; b[i][j] = 2 * i; }\n\
        #pragma endscop\nprintf(\"%g %g\\n\", a[3][7], b[9][2]); }\n";
    let program = scratch("main.c", program);
    let by_columns = scratch("mine", "{ S0[i, j] -> [-j, i, 1]; S1[i, j] -> [-j, i, 0] }");
    let tiled = succeed(
        &with_schedule("convert --to tree --tile-size 4", &by_columns.path),
        &program.path,
    );
    assert!(
        tiled.contains("floor((-j)/4)") || tiled.contains("floor((-i1)/4)"),
        "{tiled}"
    );
    let explained = json(
        &with_schedule("explain --tile-size 4", &by_columns.path),
        &program.path,
    );
    let loops = explained["regions"][0]["loops"]
        .as_str()
        .unwrap()
        .split_whitespace()
        .join(" ");
    assert!(
        loops.contains("S1(c3, -c2); S0(c3, -c2);") && explained["regions"][0]["tiled_loops"] == 2,
        "{loops}"
    );
    assert!(
        succeed(
            &with_schedule("run --tile-size 4", &by_columns.path),
            &program.path
        )
        .contains("PASS")
    );
    let again = tilewright(
        &with_schedule("compile --tiling affine", &by_columns.path),
        &program.path,
    );
    assert!(text(&again.stderr).contains("may reorder the schedule again"));
}

fn with_schedule(command: &str, schedule: &Path) -> String {
    format!(
        "{command} --schedule {}",
        shlex::try_quote(schedule.to_str().unwrap()).unwrap()
    )
}

#[test]
fn a_users_schedule_is_verified_and_run() {
    let program = data("kernels/jacobi_1d.c");
    let skewed = scratch(
        "skewed",
        "{ S0[t, i] -> [floor((i + 2t)/5), t, 0, i]; S1[t, i] -> [floor((i + 2t + 1)/5), t, 1, i] }",
    );
    let tiled = scratch(
        "tiled",
        succeed("convert --to tree --tiling affine --tile-size 6", &program),
    );
    for (command, schedule) in [
        ("run", &skewed),
        ("run --threads 2", &tiled),
        ("run --ranks 2", &skewed),
    ] {
        assert!(succeed(&with_schedule(command, &schedule.path), &program).contains("PASS"));
    }
    let loops = |schedule: &Path| {
        json(&with_schedule("explain", schedule), &program)["regions"][0]["loops"].to_string()
    };
    assert!(loops(&skewed.path).contains("5 * c0") && !loops(&skewed.path).contains("parallel"));
    assert!(loops(&tiled.path).contains("parallel"));

    let wrong = [
        (
            "{ S0[t, i] -> [i, t, 0]; S1[t, i] -> [i, t, 1] }",
            "no longer runs after",
        ),
        ("{ S0[t, i] -> [t, 0, i] }", "each instance of S1 one time"),
        (
            "{ S0[t, i] -> [t, 0, i] : t < 9; S1[t, i] -> [t, 1, i] }",
            "has none",
        ),
        (
            "{ S0[t, i] -> [t, 0, j]; S1[t, i] -> [t, 1, i] }",
            "each instance of S0 one time",
        ),
        ("{ S0[t] -> [t] }", "S0[t, i], S1[t, i]"),
        (
            "[M] -> { S0[t, i] -> [t, 0, i + M]; S1[t, i] -> [t, 1, i] }",
            "`M` is not a parameter",
        ),
    ];
    for (schedule, message) in wrong {
        let printed = refusal(
            &with_schedule("compile", &scratch("mine", schedule).path),
            &program,
        );
        assert!(
            printed.contains("mine:1:1") && printed.contains(message),
            "{printed}"
        );
    }
}
