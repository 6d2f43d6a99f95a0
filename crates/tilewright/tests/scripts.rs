//! A user's own steps, tiles and layouts give the original's output.

mod common;

use std::path::Path;
use std::process::Command;

use common::*;

fn passes(options: &str, file: &Path) {
    let report = succeed(&format!("run {options}"), file);
    assert!(
        report.contains("PASS") && report.contains("ran the generated code"),
        "{options}: {report}"
    );
}

fn with_script(script: &Scratch) -> String {
    format!("--script {}", script.path.display())
}

const TEMPORARY_AND_SUM: &str = r#"
#include <stdio.h>
double a[37][41], b[37];
int main(void) {
  long total = 0;
  double held;
  int n = 37, m = 41;
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 1; j < m; j++) {
      held = 0.5 * i + j;
      a[i][j] = held * held + a[i][j - 1];
      total += i * j % 7;
    }
#pragma endscop
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = i; j < m; j++)
      b[i] += a[i][j] / 3;
#pragma endscop
  for (int i = 0; i < n; i++)
    printf("%a %ld\n", b[i], total);
}
"#;

#[test]
fn scripts_give_the_originals_output() {
    let program = scratch("sums.c", TEMPORARY_AND_SUM);
    for text in [
        "parallel i\nunroll j 4\nregion 2\njam i 3",
        "\u{feff}region 2\r\ninterchange i j\r\nreverse i\r\nunroll j 3\r\nvectorise i\r\n",
        "tile i 8 j 8\ntile i_tile 2 j_tile 2\nparallel i_tile_tile\nregion 2\nskew j by -i",
    ] {
        let script = scratch("steps", text);
        passes(&with_script(&script), &program.path);
        succeed(
            &format!("compile --verify {}", with_script(&script)),
            &program.path,
        );
    }
    let unrolled = scratch("steps", "region 2\nunroll j 4");
    let loops = succeed(
        &format!("explain {}", with_script(&unrolled)),
        &program.path,
    );
    assert!(loops.contains("4 * c1 + 3"), "{loops}");

    let wrong = scratch("steps", "region 2\n\n  parallel j");
    let message = refusal(&format!("compile {}", with_script(&wrong)), &program.path);
    assert!(
        message.contains("steps:3:3: error: after this step") && message.contains("b[0]"),
        "{message}"
    );
}

#[test]
fn the_script_that_explain_prints_runs() {
    for name in [
        "jacobi_2d",
        "gauss_seidel",
        "lu",
        "line_sweeps",
        "local_alignment",
    ] {
        let kernel = data(&format!("kernels/{name}.c"));
        let text = succeed("explain --as-script --tile-size 8", &kernel);
        assert!(text.contains("parallel"), "{name}: {text}");
        passes(&with_script(&scratch("steps", text)), &kernel);
    }
}

#[test]
fn that_script_jams_the_rows_that_the_plan_jams() {
    for name in ["kernels/normal_matvec.c", "programs/lu_pivoting.c"] {
        let text = succeed("explain --as-script", &data(name));
        let jams_four = |line: &str| line.starts_with("jam") && line.ends_with(" 4");
        assert!(text.lines().any(jams_four), "{name}: {text}");
        passes(&with_script(&scratch("steps", text)), &data(name));
    }
}

#[test]
fn tiles_have_two_levels_or_start_at_their_bounds() {
    let sizes = scratch("tile.sizes", "# first level\r\n4\r\n5\r\n\r\n6\r\n");
    let two_levels = format!("--tile-file {} --outer-tiles 2,3", sizes.path.display());
    for name in ["jacobi_2d", "lu"] {
        let kernel = data(&format!("kernels/{name}.c"));
        let loops = succeed(&format!("explain {two_levels}"), &kernel);
        for comment in ["tiles of 8, parallel", "tiles of 18 */", "tiles of 5 */"] {
            assert!(loops.contains(comment), "{name}: {loops}");
        }
        passes(&two_levels, &kernel);
    }
    passes("--shape from-bound --tile-size 5", &data("kernels/lu.c"));
}

#[test]
fn one_program_runs_with_any_tile_sizes() {
    for (name, options) in [
        ("jacobi_2d", "--tiling diamond"),
        ("cholesky", ""),
        ("matmul", "--target c"),
    ] {
        let kernel = data(&format!("kernels/{name}.c"));
        let code = succeed(&format!("compile --run-time-sizes {options}"), &kernel);
        let file = scratch("tiled.c", code);
        let build = |source: &Path, binary: &str| {
            let binary = file.folder.path().join(binary);
            let mut gcc = Command::new("gcc");
            gcc.args([
                "-O1",
                "-Wall",
                "-Werror",
                "-Wno-unknown-pragmas",
                "-fopenmp",
                "-DTILEWRIGHT_NO_SHORTCUTS",
            ]);
            gcc.arg("-I")
                .arg(data("kernels"))
                .arg(source)
                .arg("-o")
                .arg(&binary)
                .arg("-lm");
            assert!(gcc.status().unwrap().success());
            binary
        };
        let expected = Command::new(build(&kernel, "original"))
            .output()
            .unwrap()
            .stdout;
        let tiled = build(&file.path, "tiled");
        let run = |sizes: &str| {
            let mut program = Command::new(&tiled);
            program
                .env("TILEWRIGHT_TILE_SIZES", sizes)
                .env("OMP_WAIT_POLICY", "passive");
            program.output().unwrap()
        };
        for sizes in ["", "3", "2, 17,5", "1000"] {
            assert!(run(sizes).stdout == expected, "{name} with {sizes}");
        }
        assert!(text(&run("8,0").stderr).contains("TILEWRIGHT_TILE_SIZES must hold"));
    }
}

#[test]
fn hexagons_of_one_phase_run_in_parallel() {
    let hexagon = |time: &str| {
        format!(
            "[T, p, S] : 0 <= p <= 1 and exists a, b : a = {time} + 4 - 4p - 8T and b = i + 9 - 9p - 18S \
             and 0 <= a < 8 and 3 - a <= b <= 8 + a and a - 4 <= b <= 15 - a"
        )
    };
    let map = format!(
        "--tile-map '{{ S0[t, i] -> {}; S1[t, i] -> {} }}'",
        hexagon("2t"),
        hexagon("2t + 1")
    );
    let kernel = data("kernels/jacobi_1d.c");
    let explained = succeed(&format!("explain {map}"), &kernel);
    let mut loops = explained.lines().zip(explained.lines().skip(1));
    let shared = loops
        .by_ref()
        .filter(|(comment, _)| comment.contains("given tiles, parallel"));
    let along_space: Vec<_> = shared.map(|(_, header)| header.contains("(n + ")).collect();
    assert_eq!(along_space, [true, true], "{explained}");
    passes(&map, &kernel);
}

#[test]
fn an_owner_map_distributes_an_array() {
    for (name, map) in [
        ("jacobi_2d", "{ U[i, j] -> [(i + j) mod 3] }"),
        (
            "matmul",
            "[n] -> { C[i, j] -> [0, j mod 2] : 2i < n; C[i, j] -> [1, j mod 2] : 2i >= n }",
        ),
    ] {
        let options = format!("--target mpi --distribute '{map}'");
        let report = succeed(
            &format!("run {options}"),
            &data(&format!("kernels/{name}.c")),
        );
        assert!(
            report.contains("PASS") && !report.contains("moved  0 bytes"),
            "{report}"
        );
    }
    // On diagonals, all four neighbours of the 8 x 8 inner points lie on other ranks, in each of 2 sweeps.
    let call = "comm --param n=10 --param steps=1 --distribute '{ U[i, j] -> [(i + j) mod 2] }'";
    let matrix = &json(call, &data("kernels/jacobi_2d.c"))["matrix"];
    assert_eq!([&matrix[0][1], &matrix[1][0]], [96, 96]);
    let partial = "compile --target mpi --distribute '{ U[i, j] -> [i] : 0 <= i < 2 }'";
    assert!(refusal(partial, &data("kernels/jacobi_2d.c")).contains("no rank"));
}

#[test]
fn the_share_that_stays_is_counted_and_explained() {
    let sums = scratch(
        "sums.c",
        "for (i = N - 1; i >= 0; i--) for (j = i + 1; j < N; j++) for (k = i; k < j; k++)\n\
         s[i][j] += s[i][k] * s[k + 1][j];\n",
    );
    let closure = "explain --tiling closure --tile-size 8 --param N=400";
    assert!(succeed(closure, &sums.path).contains("--reassociate would help"));
    assert!(!succeed(&format!("{closure} --reassociate"), &sums.path).contains("would help"));

    let stencil = data("kernels/gauss_seidel.c");
    let share = |steps: i64, n: i64| {
        let call =
            format!("tiles --repair correct --tile-size 32 --param steps={steps} --param n={n}");
        let found = json(&call, &stencil);
        found["estimated_staying"]
            .as_f64()
            .or(found["staying"].as_f64())
            .unwrap()
    };
    // Of a full tile, step `t` keeps `(32 - t)^2` points.
    let of_full_tiles = (1..=32).map(|side| f64::from(side * side)).sum::<f64>() / 32768.0;
    assert!((share(3200, 320_000) - of_full_tiles).abs() < 0.001);
}

#[test]
fn loops_with_run_time_sizes_are_listed_as_tiled_and_parallel() {
    let report = succeed("explain --run-time-sizes", &data("kernels/jacobi_2d.c"));
    assert!(report.contains("line 9: tiled, parallel"), "{report}");
}

#[test]
fn a_wrong_tile_map_is_named_in_the_warning() {
    let output = tilewright("compile --tile-map nonsense", &data("formats/smooth.c"));
    let warning = text(&output.stderr);
    assert!(warning.contains("not a map in isl notation"), "{warning}");
    assert!(!warning.contains("gave up"), "{warning}");
}

#[test]
fn an_empty_script_is_refused() {
    let empty = scratch("steps", "");
    let command = format!("compile {}", with_script(&empty));
    let message = refusal(&command, &data("formats/smooth.c"));
    assert!(message.contains("this script is empty"), "{message}");
}
