//! Threads, ranks and new orders leave the corners of C's arithmetic as they were.

mod common;

use common::*;
use tilewright::{Options, Target};
use tilewright_judge::differential::{Trial, original_output};

fn check(text: &str, target: Target, flags: &[&'static str], adjust: impl FnOnce(&mut Options)) {
    let file = scratch("main.c", text);
    let mut options = Options::default();
    options.target = target;
    adjust(&mut options);
    let trial = Trial {
        options,
        ranks: vec![3],
        flags: [&["-DTILEWRIGHT_STRICT", "-Wall", "-Werror"], flags].concat(),
    };
    let warnings = trial.check(&file.path, &original_output(&file.path).unwrap());
    assert_eq!(
        warnings.unwrap_or_else(|why| panic!("{text}\n{target:?}: {why}")),
        [""; 0],
        "{text}"
    );
}

const ROUNDING: &str = r#"#include <fenv.h>
#include <stdio.h>
#include <xmmintrin.h>
enum { N = 70 };
static double a[N][N], c[N][N], tiny[N];
static long double wide[N];
static __attribute__((noinline)) void work(int n)
{
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * a[k][j];
  for (int i = 0; i < n; i++) {
    wide[i] += (long double)a[i][1] / 7;
    tiny[i] = a[i][2] * 1e-300 * 1e-10;
  }
#pragma endscop
  for (int i = 0; i < n; i++)
    printf("%a %a %La %a\n", c[i][i], c[i][n - 1 - i], wide[i], tiny[i]);
}
int main(void)
{
  for (int i = 0; i < N * N; i++)
    a[i / N][i % N] = 1.0 / (3 + i);
  /* The threads start under one mode, and must not keep it. */
  const int modes[] = {FE_UPWARD, FE_TONEAREST, FE_TOWARDZERO, FE_TONEAREST};
  for (int next = 0; next < 4; next++) {
    fesetround(modes[next]);
    _MM_SET_FLUSH_ZERO_MODE(next == 3 ? _MM_FLUSH_ZERO_ON : _MM_FLUSH_ZERO_OFF);
    work(N);
  }
}
"#;

#[test]
fn threads_and_ranks_round_as_their_caller_does() {
    for target in [Target::OpenMp, Target::Mpi] {
        check(ROUNDING, target, &[], |_| {});
    }
}

/// The running sums stay small, and those of the even rows, or of the second half, do not.
const SIGNED_SUMS: &str = r#"#include <limits.h>
#include <stdio.h>
static int a[64][8], column[8];
static long wide[64];
int main(int count, char **words)
{
  int n = 63 + count, sum = -INT_MAX, again = -INT_MAX, product = 0;
  long total = 0;
  for (int i = 0; i < 64; i++) {
    wide[i] = i % 2 ? -LONG_MAX : LONG_MAX;
    for (int j = 0; j < 8; j++)
      a[i][j] = i > 61 ? INT_MAX / 8 : 0, column[j] = -INT_MAX;
  }
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < 8; j++) {
      sum += a[i][j];
      again = a[i][j] + again;
      column[j] += 8 * a[i][j];
    }
  for (int i = 0; i < n; i++)
    total -= wide[i];
  for (int i = 0; i < n; i++)
    product *= a[i][0] + 1000;
#pragma endscop
  printf("%d %d %d %ld %d\n", sum, again, column[7], total, product);
  return !words;
}
"#;

#[test]
fn partial_sums_of_signed_integers_do_not_overflow() {
    let trapping = [
        "-fsanitize=signed-integer-overflow",
        "-fsanitize-undefined-trap-on-error",
    ];
    check(SIGNED_SUMS, Target::OpenMp, &trapping, |_| {});
    check(SIGNED_SUMS, Target::Mpi, &trapping, |options| {
        options.distributions.push("a[block,*]".to_owned());
        options.stationary = Some("a".to_owned());
    });
    assert!(
        succeed("compile", &scratch("main.c", SIGNED_SUMS).path).contains("reduction(+ : sum)")
    );
}

#[test]
fn reassociation_keeps_the_sign_of_a_zero() {
    let program = |update: &str| {
        format!(
            "#include <math.h>\n#include <stdio.h>\nstatic double a[600];\nint main(void) {{\ndouble m = -1;\n\
             for (int i = 0; i < 600; i++) a[i] = i == 1 || i > 590 ? -0.0 : 0.0;\n#pragma scop\n\
             for (int i = 0; i < 600; i++) {{ {update} }}\n#pragma endscop\nprintf(\"%a\\n\", m); }}\n"
        )
    };
    let updates = [
        ("m = fmax(m, a[i]);", false),
        ("if (-a[i] > m) m = -a[i];", false),
        ("m = m > a[i] ? m : a[i];", false),
        ("m = fmax(m, fabs(a[i] - 1));", true),
        ("double d = a[i] * a[i]; if (d > m) m = d;", true),
    ];
    for (update, is_reordered) in updates {
        let code = succeed(
            "compile --reassociate",
            &scratch("main.c", program(update)).path,
        );
        assert_eq!(code.contains("reduction(max"), is_reordered, "{update}");
        for target in [Target::OpenMp, Target::Mpi] {
            check(&program(update), target, &[], |options| {
                options.reassociate = true
            });
        }
    }
}

#[test]
fn loops_may_step_in_their_test_or_end_by_wrapping_around() {
    let headers = [
        ("unsigned", "i = n; i-- > 0;"),
        ("size_t", "i = n; i--;"),
        ("unsigned char", "i = n; i-- != 0;"),
        ("unsigned", "i = n + 2; 2 < i--;"),
        ("int", "i = n; --i >= 0;"),
        ("unsigned", "i = n + 1; --i;"),
        ("int", "i = 0; i++ < n;"),
        ("size_t", "i = n - 1; i < n; i--"),
        ("unsigned", "i = n - 1; i != -1u; --i"),
        ("unsigned", "i = start[n]; i-- > start[0];"),
    ];
    let function = |(number, (ty, header)): (usize, &(&str, &str))| {
        format!(
            "static void f{number}(int n) {{\n{ty} i;\n#pragma scop\nfor (int r = 0; r < 2; r++) for ({header}) x[r][i] = 0.5 * x[r][i + 1] + i;\n\
             #pragma endscop\nprintf(\"%lu %a %a\\n\", (unsigned long)i, x[0][0], x[1][3]); }}\n"
        )
    };
    let functions: String = headers.iter().enumerate().map(function).collect();
    let calls: String = (0..headers.len())
        .map(|number| format!("f{number}(0); f{number}(1); f{number}(9);\n"))
        .collect();
    let text = format!(
        "#include <stdio.h>\nstatic double x[2][20];\nstatic unsigned start[10] = {{0, 1, [9] = 12}};\n{functions}int main(void) {{\n{calls}}}\n"
    );
    check(&text, Target::OpenMp, &[], |options| {
        options.tile_sizes = vec![4]
    });
}
