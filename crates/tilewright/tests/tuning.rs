//! Fast loops for kernels of the same families, other machines, `tune`, and `doctor`.

mod common;

use std::process::Command;

use common::*;
use tilewright::Options;
use tilewright_judge::differential::{Trial, original_output};

/// A program around a region over `n` by `n` arrays `A`, `B` and `C` of one type.
fn family(ty: &str, region: &str) -> Scratch {
    let kernel = format!(
        "static void kernel(int n, {ty} A[n][n], {ty} B[n][n], {ty} C[n][n]) {{\nint i, j, k;\n#pragma scop\n{region}\n#pragma endscop\n}}"
    );
    let main = format!(
        "int main(void) {{ enum {{ N = 61 }}; static {ty} M[3][N][N];\n\
         for (int at = 0; at < 3 * N * N; at++) M[at / N / N][at / N % N][at % N] = ({ty})(at * 7919 % 101 / 7.0 + 900 * (at / N % N == at % N));\n\
         kernel(N, M[0], M[1], M[2]);\n\
         for (int at = 0; at < N * N; at++) printf(\"%a\\n\", (double)M[2][at / N][at % N]); }}"
    );
    scratch(
        "family.c",
        format!("#include <stdio.h>\n{kernel}\n{main}\n"),
    )
}

#[test]
fn register_tiles_follow_from_the_accesses() {
    let cube = |order: &str| {
        order
            .chars()
            .map(|it| format!("for ({it} = 0; {it} < n; {it}++) "))
            .collect::<String>()
    };
    let cases = [
        ("float", cube("kij") + "C[i][j] += A[k][i] * B[j][k];"),
        ("double", cube("jki") + "C[i][j] = C[i][j] < A[i][k] + B[k][j] ? C[i][j] : A[i][k] + B[k][j];"),
        ("unsigned short", cube("ijk") + "C[i][j] ^= A[i][k] & B[k][j];"),
        ("double", "for (i = n - 1; i >= 0; i--) for (j = 0; j < n; j++) { for (k = n - 1; k > i; k--) C[i][j] -= A[i][k] * C[k][j]; C[i][j] /= A[i][i]; }".to_owned()),
    ];
    for (ty, region) in cases {
        let file = family(ty, &region);
        assert!(
            succeed("explain", &file.path).contains("register tiles"),
            "{region}"
        );
        succeed("run --threads 3", &file.path);
    }
}

#[test]
fn output_suits_other_machines_and_compilers() {
    let source = data("kernels/cholesky.c");
    let mut options = Options::default();
    let expected = original_output(&source).unwrap();
    for (bits, flag) in [
        (None, "-march=x86-64"),
        (Some(64), "-O2"),
        (Some(512), "-march=x86-64"),
    ] {
        (options.vector_bits, options.caches) = (bits, Some([4 << 10, 64 << 10]));
        let flags = vec![
            "-DTILEWRIGHT_STRICT",
            "-Wall",
            "-Werror",
            if cfg!(target_arch = "x86_64") {
                flag
            } else {
                "-O2"
            },
        ];
        Trial {
            options: options.clone(),
            ranks: Vec::new(),
            flags,
        }
        .check(&source, &expected)
        .unwrap();
    }
    let mut run = Command::new(env!("CARGO_BIN_EXE_tilewright"));
    run.env(
        "CC",
        std::env::var("CLANG").unwrap_or("clang-19".to_owned()),
    )
    .env(
        "CFLAGS",
        "-O2 -march=native -Wall -Werror -Wno-unknown-pragmas -DTILEWRIGHT_STRICT",
    );
    let output = run
        .arg("run")
        .arg(&source)
        .args(["--target", "c"])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}{}",
        text(&output.stdout),
        text(&output.stderr)
    );
}

#[test]
fn a_row_sum_is_vectorised_on_request() {
    let file = family(
        "double",
        "for (i = 0; i < n; i++) for (j = 0; j < n; j++) C[i][0] += A[i][j] * B[i][j];",
    );
    assert!(!succeed("compile", &file.path).contains("omp simd reduction"));
    assert!(succeed("compile --reassociate", &file.path).contains("omp simd reduction"));
    succeed("run --reassociate", &data("kernels/normal_matvec.c"));
}

#[test]
fn a_saved_tuning_is_what_compile_uses() {
    let file = data("kernels/vecadd.c");
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("saved.toml").display().to_string();
    let report = succeed(
        &format!("tune --tiling affine --seconds 600 --tile-size 64 -o '{saved}'"),
        &file,
    );
    assert!(
        report.contains("--tiling affine --tile-size 64 wins"),
        "{report}"
    );
    let compile = |options: &str| succeed(&format!("compile {options}"), &file);
    assert_eq!(
        compile(&format!("--tuning '{saved}'")),
        compile("--tiling affine --tile-size 64")
    );
    assert_eq!(
        compile(&format!("--tuning '{saved}' --tiling none")),
        compile("--tiling none")
    );

    let first_version = scratch(
        "old.toml",
        "\u{feff}version = 1\r\ntiling = \"Affine\"\r\ntile_sizes = [ 16 ]\r\n",
    );
    assert_eq!(
        compile(&format!("--tuning '{}'", first_version.path.display())),
        compile("--tiling affine --tile-size 16")
    );
    let wrong = scratch("wrong.toml", "version = 1\ntiling = \"fast\"\n");
    assert!(
        refusal(
            &format!("compile --tuning '{}'", wrong.path.display()),
            &file
        )
        .contains("wrong.toml:2:10")
    );
}

#[test]
fn tune_discards_a_wrong_result() {
    let region = "#pragma scop\nfor (int i = 0; i < 9; i++) a[i] = i;\n#pragma endscop";
    let program = format!(
        "#include <stdio.h>\nint main(void) {{ int a[9];\n{region}\nprintf(\"%d %s\\n\", a[8], __FILE__); }}"
    );
    let file = scratch("names.c", program);
    let saved = file.folder.path().join("saved.toml");
    let output = tilewright(
        &format!(
            "tune --tiling affine --seconds 600 -o '{}'",
            saved.display()
        ),
        &file.path,
    );
    assert!(
        output.status.code() == Some(1)
            && text(&output.stdout).contains("discarded: line 1")
            && !saved.exists()
    );

    // A line of timings may differ.
    let program = format!(
        "#include <stdio.h>\nint main(void) {{ int a[9];\n{region}\nprintf(\"%d\\ntook %p\\n\", a[8], (void *)a); }}"
    );
    let file = scratch("timed.c", program);
    let command = format!("tune --tiling none --timing took -o '{}'", saved.display());
    assert!(succeed(&command, &file.path).contains("wins"));
}

#[test]
fn doctor_finds_the_tools_and_names_a_remedy() {
    let program = || Command::new(env!("CARGO_BIN_EXE_tilewright"));
    let healthy = program()
        .arg("doctor")
        .env("OMPI_MCA_pml", "ob1")
        .output()
        .unwrap();
    let found = |tool: &str| text(&healthy.stdout).contains(&format!("found    {tool}"));
    assert!(
        healthy.status.success()
            && ["fast isl", "libclang", "C compiler", "MPI", "OpenCL"]
                .into_iter()
                .all(found),
        "{}",
        text(&healthy.stdout)
    );
    let ailing = program()
        .arg("doctor")
        .envs([("CC", "no-such-cc"), ("MPICC", "false")])
        .output()
        .unwrap();
    assert!(
        ailing.status.code() == Some(1) && text(&ailing.stdout).contains("apt install openmpi-bin")
    );
    assert!(
        text(
            &program()
                .args(["completions", "bash"])
                .output()
                .unwrap()
                .stdout
        )
        .contains("--tile-size")
    );
}
