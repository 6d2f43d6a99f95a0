//! What OpenCL programs compute, and whether their threads race.

use tilewright_judge::random;

use crate::*;

/// Rows of a triangle that end at unmapped pages, a read-only input, and sizes with no instances.
const TIGHT: &str = r#"
#include <stdio.h>
#include <sys/mman.h>

static void scale(int n, double **rows, const double *by)
{
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++)
      rows[i][j] = rows[i][j] * by[j] + i;
#pragma endscop
}

int main(void)
{
  static const double by[9] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
  double *rows[9];
  for (int i = 0; i < 9; i++) {
    char *pages = mmap(0, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + (1 << 16), 1 << 16, PROT_NONE);
    rows[i] = (double *)(pages + (1 << 16)) - (i + 1);
  }
  scale(0, 0, 0);
  for (int n = -1; n <= 9; n++)
    scale(n, rows, by);
  for (int i = 0; i < 9; i++)
    printf("%a %a\n", rows[i][0], rows[i][i]);
  return 0;
}
"#;

/// Products with batches, strides, mixed types, conditions and loops on the host.
const PRODUCTS: &str = r#"
#include <math.h>
#include <stdio.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
static double A[90][90], B[90][90], C[90][90], T[3][20][70];
static int D[90][90], E[90][90];
static short S[90][90];
static float F[90][90];

static void products(int n, int m)
{
#pragma scop
  for (int b = 0; b < 3; b++)
    for (int i = 0; i < 20; i++)
      for (int j = 0; j < n; j++)
        for (int k = 0; k < m; k++)
          T[b][i][j] += A[i + b][k] * B[k + 2 * b][j];
  for (int i = n - 1; i >= 3; i--)
    for (int j = -2; j < m; j += 2)
      for (int k = m; k > 1; k--)
        D[i][j + 2] = MIN(D[i][j + 2], E[i][k] + S[j + 2][k] - k);
  for (int i = 0; i < n; i++)
    for (int j = i; j < n; j++)
      for (int k = 0; k < m; k++)
        if (A[i][k] * B[j][k] > F[i][j])
          F[i][j] = A[i][k] * B[j][k];
  for (int t = 1; t < 3; t++)
    for (int i = 0; i < 9; i++)
      for (int j = 0; j < n; j++)
        for (int k = 0; k < 9; k++)
          C[9 * t + i][j] -= A[i][k] * C[9 * t - 9 + k][j];
  for (int i = 0; i < 9; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < m; k++)
        C[i + 40][j] += (i > j ? A[i - 1][k] : 2) * B[k][j];
  for (int i = 0; i < 9; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < m; k += 3)
        S[i][j] += E[k][i] * (E[k][j] + 300);
#pragma endscop
}

int main(void)
{
  for (int i = 0; i < 90; i++)
    for (int j = 0; j < 90; j++) {
      A[i][j] = sin(i + 3 * j), B[i][j] = cos(i * j), C[i][j] = i - j;
      D[i][j] = 50, E[i][j] = i * j % 97, S[i][j] = (i + 7 * j) % 31;
    }
  products(0, 5), products(5, 0), products(1, 1), products(70, 11);
  for (int i = 0; i < 90; i++)
    for (int j = 0; j < 90; j++)
      printf("%a %a %d %d %a\n", T[i % 3][i % 20][j % 70], C[i][j], D[i][j], S[i][j], F[i][j]);
  return 0;
}
"#;

fn assert_clean(binary: &Path, source: &Path) {
    let (printed, complaints) = grind(binary);
    assert_eq!(complaints, "", "{}", source.display());
    assert_same(&printed, source);
}

#[test]
fn kernels_give_the_same_bits_and_have_no_races() {
    for source in a_third(programs("kernels"), 2) {
        let built = trial(Target::OpenCl).build(&source).unwrap();
        assert_eq!(built.warnings, [""; 0]);
        let printed = text(&execute(&mut Command::new(&built.binary)).unwrap().stdout);
        assert_same(&printed, &source);
        assert_clean(&built.binary, &source);
    }
}

#[test]
fn oclgrind_notices_a_missing_barrier() {
    let (_file, binary) = edited("jacobi_1d", |code| code.replace("TW_BARRIER();", ""));
    assert!(grind(&binary).1.contains("data race"));
}

#[test]
fn ordinary_c_keeps_its_result() {
    let on_the_cpu = ["macro_bodies", "pointers_and_helpers", "sparse_rows"];
    // Oclgrind cannot run the 33-bit integers that its optimiser makes of the first, and is slow on the others.
    let not_simulated = ["struct_members", "long_sequence", "triangular"];
    // The device's own mathematical library rounds differently, so `run` compares this one.
    for source in a_third(programs("accept"), 2)
        .into_iter()
        .filter(|source| !source.ends_with("math_calls.c"))
    {
        let built = trial(Target::OpenCl)
            .build(&source)
            .unwrap_or_else(|it| panic!("{}: {it}", source.display()));
        let is_among = |names: &[&str]| {
            names
                .iter()
                .any(|name| source.ends_with(format!("{name}.c")))
        };
        let stays = built
            .warnings
            .iter()
            .map(|it| it.contains("stays on the CPU"))
            .collect::<Vec<_>>();
        assert_eq!(
            stays,
            vec![true; usize::from(is_among(&on_the_cpu))],
            "{}: {:?}",
            source.display(),
            built.warnings
        );
        if is_among(&on_the_cpu) || is_among(&not_simulated) {
            assert_same(
                &text(&execute(&mut Command::new(&built.binary)).unwrap().stdout),
                &source,
            );
        } else {
            assert_clean(&built.binary, &source);
        }
    }
    assert!(succeed("run --target opencl", &data("accept/math_calls.c")).contains("PASS"));
}

#[test]
fn odd_tiles_on_odd_blocks_in_a_small_grid() {
    let cases: [(&str, &[u32], &[u32]); 6] = [
        ("gram", &[7, 10, 3], &[3, 2]),
        ("contraction", &[], &[5]),
        ("jacobi_3d", &[2, 3, 9], &[4, 2, 3]),
        ("normal_matvec", &[11, 5], &[4]),
        ("lu", &[1], &[2, 2]),
        ("rna_folding", &[6], &[]),
    ];
    for (name, tiles, block) in cases {
        let mut trial = trial(Target::OpenCl);
        (trial.options.tile_sizes, trial.options.block_size) = (tiles.to_vec(), block.to_vec());
        trial.flags.push("-DTILEWRIGHT_GRID_LIMIT=2");
        assert_clean(&trial.build(&kernel(name)).unwrap().binary, &kernel(name));
    }
}

#[test]
fn random_programs() {
    for seed in a_third(0..6, 0) {
        let warnings = random::check(seed, random::Variety::Plain, &[Target::OpenCl])
            .unwrap_or_else(|it| panic!("seed {seed}: {it}"))
            .warnings;
        assert!(
            warnings.iter().all(|warning| !warning.contains("verifier")),
            "{warnings:?}"
        );
    }
}

#[test]
fn overlapping_pieces_with_strides_are_copied() {
    let text = r#"#include <stdio.h>
static int K[99][99];
static void kernel(int n, int m) {
#pragma scop
  for (int i = 0; i < n / 2; i++)
    for (int j = 0; j < n; j += 3)
      if (i < 1 || j == m - 1) {
        K[i + 51][j + 52] += K[i + 50][j + 52] ^ 5;
        K[i + 52][i + 52] += K[i + 53][j + 51] + K[i + 52][j + 52];
      }
#pragma endscop
}
int main(void) {
  kernel(30, 13);
  for (int i = 50; i < 70; i++)
    printf("%d %d %d\n", K[i][i], K[i][64], K[51][i]);
  return 0;
}
"#;
    let file = scratch("pieces.c", text);
    let expected = original_output(&file.path).unwrap();
    let warnings = trial(Target::OpenCl).check(&file.path, &expected).unwrap();
    assert_eq!(warnings, [""; 0]);
}

#[test]
fn awkward_names_types_and_layouts() {
    for program in [AWKWARD, TIGHT] {
        let file = scratch("program.c", program);
        assert_eq!(
            trial(Target::OpenCl)
                .check(&file.path, &original_output(&file.path).unwrap())
                .unwrap(),
            [""; 0]
        );
    }
}

#[test]
fn products_of_any_kind() {
    let file = scratch("products.c", PRODUCTS);
    assert_clean(
        &trial(Target::OpenCl).build(&file.path).unwrap().binary,
        &file.path,
    );
    let kernels = mapping(&file.path, "")["kernels"].clone();
    let registers = [0, 1, 2, 3].map(|number| kernels[number]["registers"][0].as_str().unwrap());
    assert_eq!(
        registers,
        [
            "4 x 4 cells of T",
            "8 x 8 cells of D",
            "4 x 4 cells of F",
            "4 x 4 cells of C"
        ]
    );
}

#[test]
fn kernel_files_run() {
    for (name, arguments) in [("matmul", "--print N=37"), ("data_6", "")] {
        let report = succeed(
            &format!("run --target opencl -- {arguments}"),
            &data(&format!("datasets/{name}.toml")),
        );
        assert!(report.contains("PASS: the same output"), "{report}");
    }
}
