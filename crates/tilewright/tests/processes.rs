//! Generated code among forks, shared libraries, threads and other users of MPI, on Open MPI and on MPICH.

mod common;

use std::path::Path;
use std::process::{Command, Output};

use common::*;
use tilewright_judge::differential::original_output;
use tilewright_judge::programs::{execute, mpirun};

#[derive(Clone, Copy, Debug)]
enum Mpi {
    OpenMpi,
    Mpich,
}

const BOTH: [Mpi; 2] = [Mpi::OpenMpi, Mpi::Mpich];

impl Mpi {
    fn build(self, folder: &Path, arguments: &str) {
        let compiler = ["mpicc", "mpicc.mpich"][self as usize];
        shell(
            folder,
            &format!("{compiler} -O1 -ffp-contract=off -fopenmp -Wall -Werror {arguments} -lm"),
        );
    }

    /// Starts `a.out` of the folder. A hang ends as a failure.
    fn launcher(self, folder: &Path, ranks: usize) -> Command {
        let mut command = match self {
            Mpi::OpenMpi => mpirun(ranks, &folder.join("a.out")),
            Mpi::Mpich => {
                let mut command = Command::new("mpirun.mpich");
                command
                    .args(["-n", &ranks.to_string()])
                    .arg(folder.join("a.out"));
                command.envs([("MPIEXEC_TIMEOUT", "120"), ("OMP_NUM_THREADS", "1")]);
                command
            }
        };
        command.current_dir(folder);
        command
    }

    fn output(self, folder: &Path, ranks: usize) -> String {
        text(
            &execute(&mut self.launcher(folder, ranks))
                .unwrap_or_else(|why| panic!("{self:?}: {why}"))
                .stdout,
        )
    }
}

fn shell(folder: &Path, command: &str) -> Output {
    execute(Command::new("sh").args(["-c", command]).current_dir(folder))
        .unwrap_or_else(|why| panic!("{command}: {why}"))
}

fn translate(source: &Path, options: &str, output: &Path) {
    succeed(
        &format!("compile {options} -o '{}'", output.display()),
        source,
    );
}

/// The program gives the original's output on three ranks of each MPI.
fn check_on_ranks(source: &Path, options: &str) {
    let folder = tempfile::tempdir().unwrap();
    let expected = original_output(source).unwrap();
    translate(
        source,
        &format!("--target mpi {options}"),
        &folder.path().join("out.c"),
    );
    for mpi in BOTH {
        mpi.build(
            folder.path(),
            &format!("-I '{}' out.c", source.parent().unwrap().display()),
        );
        assert_eq!(
            mpi.output(folder.path(), 3),
            expected,
            "{mpi:?} {}",
            source.display()
        );
    }
}

#[test]
fn narrow_and_unsigned_reductions_cross_ranks() {
    check_on_ranks(
        &data("faults/narrow_reductions.c"),
        "--distribute bytes[block,*] --stationary bytes",
    );
}

#[test]
fn ranks_round_as_rank_0_does_and_a_child_leaves_them_alone() {
    for name in ["rounding_mode", "child_process"] {
        check_on_ranks(&data(&format!("faults/{name}.c")), "");
    }
}

#[test]
fn arrays_come_home_when_the_loop_reaches_them_under_another_name() {
    check_on_ranks(&data("faults/watched_through_pointer.c"), "");
    // Each has what comes before the loop, a further nest, and the loop's own statement.
    let cases = [
        (
            "double rate = 0.5, *r = &rate;",
            "for (int i = 0; i < n; i++) u[i] += r[0];",
            "rate *= 0.9;",
        ),
        (
            "struct { double last, spare; } s = {0}; double *g = &s.last;",
            "for (int i = 0; i < one; i++) g[i] = u[n - 2 - i];\nstep += 0;\nfor (int i = 0; i < n; i++) u[i] += 0.01 * s.last;",
            "",
        ),
        (
            "struct { double first, rest[59]; } *s = (void *)u;",
            "step += 0;\nfor (int i = 0; i < one; i++) s->first = v[n - 2] + i;",
            "",
        ),
        (
            "int m = 9, *g = &m;",
            "for (int i = 0; i < one; i++) g[i] = 9 + step;\nstep += 0;\nfor (int i = 0; i < m; i++) u[i]++;",
            "",
        ),
    ];
    for (before, nests, own) in cases {
        let program = format!(
            "#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\nint main(int one, char **words) {{\nint n = 59 + one, step = 0;\n\
             double *u = calloc(n, 8), *v = calloc(n, 8);\nu[n - 1] = 100;\n{before}\n#pragma scop\nwhile (sqrt(step) < 3) {{\n\
             for (int i = 1; i < n - 1; i++) v[i] = 0.5 * u[i] + 0.25 * (u[i - 1] + u[i + 1]);\n\
             for (int i = 1; i < n - 1; i++) u[i] = v[i];\n{nests}\n{own}\nstep++;\n}}\n#pragma endscop\n\
             for (int i = 0; i < n; i++) printf(\"%a\\n\", u[i]);\nreturn !words;\n}}\n"
        );
        let file = scratch("main.c", &program);
        assert!(
            succeed("compile --target mpi", &file.path).contains("TILEWRIGHT_KEEP_ARRAYS"),
            "{program}"
        );
        check_on_ranks(&file.path, "");
    }
}

fn adder(name: &str, value: &str) -> String {
    format!(
        "void {name}(int n, double *x) {{\n#pragma scop\nfor (int i = 0; i < n; i++) x[i] += {value};\n#pragma endscop\n}}\n"
    )
}

#[test]
fn a_program_and_its_shared_libraries_may_all_be_translated() {
    let main = "#include <dlfcn.h>\n#include <stdio.h>\nvoid linked(int, double *);\nint main(void) {\nstatic double x[9];\n\
        own(9, x); linked(9, x);\nvoid (*loaded)(int, double *) = dlsym(dlopen(\"./libloaded.so\", RTLD_NOW), \"loaded\");\n\
        loaded(9, x); linked(9, x); own(9, x);\nprintf(\"%g\\n\", x[8]); }\n";
    let folder = tempfile::tempdir().unwrap();
    let parts = [
        ("main", adder("own", "i") + main),
        ("linked", adder("linked", "100")),
        ("loaded", adder("loaded", "1000")),
    ];
    for (name, text) in parts {
        translate(
            &scratch("part.c", text).path,
            "--target mpi",
            &folder.path().join(format!("{name}.c")),
        );
    }
    for (mpi, exports) in BOTH.into_iter().zip(["", "-rdynamic"]) {
        mpi.build(folder.path(), "-shared -fPIC linked.c -o liblinked.so");
        mpi.build(folder.path(), "-shared -fPIC loaded.c -o libloaded.so");
        mpi.build(
            folder.path(),
            &format!("-DTILEWRIGHT_TRACE {exports} main.c -L. -llinked '-Wl,-rpath,$ORIGIN'"),
        );
        let output = execute(
            mpi.launcher(folder.path(), 3)
                .env("TILEWRIGHT_TRAFFIC", "traffic.json"),
        )
        .unwrap();
        assert_eq!(text(&output.stdout), "1216\n", "{mpi:?}");
        // Each call of `linked` sends 6 elements out and back. The array is too small to leave
        // rank 0 for `own`, whose region is resident.
        let traffic = std::fs::read_to_string(folder.path().join("traffic.json")).unwrap();
        assert!(
            traffic.contains(&format!("\"bytes\": {},", 2 * 2 * 6 * 8)),
            "{traffic}"
        );
    }
}

#[test]
fn a_second_mpi_init_gets_advice() {
    for start in [
        "MPI_Init(&count, &words)",
        "MPI_Init_thread(&count, &words, MPI_THREAD_SINGLE, &count)",
    ] {
        let main = format!(
            "#include <mpi.h>\nint main(int count, char **words) {{ {start}; return MPI_Finalize(); }}\n"
        );
        let main = scratch("main.c", main);
        translate(
            &scratch("part.c", adder("add", "i")).path,
            "--target mpi",
            &main.folder.path().join("part.c"),
        );
        for mpi in BOTH {
            mpi.build(main.folder.path(), "main.c part.c");
            let output = mpi.launcher(main.folder.path(), 2).output().unwrap();
            assert_eq!(output.status.code(), Some(1), "{mpi:?}");
            assert_eq!(
                text(&output.stderr).matches("--emit library").count(),
                1,
                "{mpi:?} {output:?}"
            );
        }
    }
}

#[test]
fn a_forked_child_may_run_a_region_too() {
    let main = "#include <stdio.h>\n#include <stdlib.h>\n#include <sys/wait.h>\n#include <unistd.h>\n\
        int main(void) {\nstatic double x[300000];\nadd(300000, x);\n\
        if (!fork()) { alarm(60); add(300000, x); printf(\"%g\\n\", x[7]); exit(0); }\n\
        wait(NULL);\nadd(300000, x);\nprintf(\"%g\\n\", x[9]); }\n";
    let file = scratch("main.c", adder("add", "i") + main);
    check_on_ranks(&file.path, "");
    translate(&file.path, "", &file.folder.path().join("out.c"));
    assert_eq!(
        text(
            &shell(
                file.folder.path(),
                "gcc -fopenmp out.c && OMP_NUM_THREADS=3 ./a.out"
            )
            .stdout
        ),
        "14\n18\n"
    );
}

#[test]
fn threads_that_end_give_their_buffers_back() {
    let program = "#include <malloc.h>\n#include <pthread.h>\n#include <stdio.h>\nstatic double a[99][99], c[99][99];\n\
        static void *product(void *none) {\n#pragma scop\nfor (int i = 0; i < 99; i++) for (int j = 0; j < 99; j++)\n\
        for (int k = 0; k < 99; k++) c[i][j] += a[i][k] * a[k][j];\n#pragma endscop\nreturn none; }\n\
        int main(void) {\nfor (int round = 0; round < 100; round++) {\n\
        pthread_t thread; pthread_create(&thread, NULL, product, NULL); pthread_join(thread, NULL); }\n\
        struct mallinfo2 heap = mallinfo2(); printf(\"%zu\", heap.uordblks + heap.hblkhd); }\n";
    let file = scratch("main.c", program);
    translate(&file.path, "--target c", &file.folder.path().join("out.c"));
    assert!(
        std::fs::read_to_string(file.folder.path().join("out.c"))
            .unwrap()
            .contains("tw_scratch(TW_PACKED")
    );
    let in_use = text(&shell(file.folder.path(), "gcc -O1 -pthread out.c && ./a.out").stdout);
    assert!(
        in_use.parse::<usize>().unwrap() < 50_000,
        "{in_use} bytes are in use"
    );
}

const CALLER: &str = r#"#include "scale.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *failing = "";
int MPI_Comm_dup(MPI_Comm all, MPI_Comm *copy) { return strcmp(failing, "dup") ? PMPI_Comm_dup(all, copy) : MPI_ERR_OTHER; }
int MPI_Wait(MPI_Request *request, MPI_Status *status) { return strcmp(failing, "wait") ? PMPI_Wait(request, status) : MPI_ERR_OTHER; }

static void *call(void *communicator)
{
  const struct scale_sizes sizes = {10};
  MPI_Comm all = *(MPI_Comm *)communicator;
  double a[10], b[10] = {0};
  long wrong = 0;
  for (int i = 0; i < 10; i++)
    a[i] = 1;
  for (int round = 0; round < 50; round++)
    wrong |= scale(all, sizes, b, a);
  return (void *)(wrong ? wrong : b[1] != 100);
}

int main(int count, char **words)
{
  int rank, provided;
  MPI_Comm own[2], none = MPI_COMM_NULL;
  const long too_early = (long)call(&none);
  MPI_Init_thread(&count, &words, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  pthread_t threads[2];
  void *wrong[2];
  for (int next = 0; next < 2; next++)
    MPI_Comm_dup(MPI_COMM_WORLD, &own[next]);
  failing = count > 1 ? words[1] : "";
  for (int next = 0; next < 2; next++)
    pthread_create(&threads[next], NULL, call, &own[next]);
  for (int next = 0; next < 2; next++)
    pthread_join(threads[next], &wrong[next]);
  if (rank == 0)
    printf("%ld %ld %ld %ld\n", too_early, (long)call(&none), (long)wrong[0], (long)wrong[1]);
  return MPI_Finalize();
}
"#;

#[test]
fn a_library_reports_failures_and_serves_two_threads() {
    let kernel = "void f(int n, double b[n], double a[n]) {\n#pragma scop\n\
        for (int i = 1; i < n - 1; i++) b[i] += a[i - 1] + a[i + 1];\n#pragma endscop\n}\n";
    let main = scratch("main.c", CALLER);
    let folder = main.folder.path();
    translate(
        &scratch("scale.c", kernel).path,
        "--emit library",
        &folder.join("scale.c"),
    );
    for mpi in BOTH {
        mpi.build(folder, "-pthread main.c scale.c");
        let output = execute(
            mpi.launcher(folder, 2)
                .env("TILEWRIGHT_TRAFFIC", "traffic.json"),
        )
        .unwrap();
        assert_eq!(text(&output.stdout), "4 4 0 0\n", "{mpi:?}");
        // A call counts its own messages, one each way, whatever the other thread does.
        assert!(
            std::fs::read_to_string(folder.join("traffic.json"))
                .unwrap()
                .contains("\"messages\": 2}")
        );
        assert_eq!(
            text(&execute(mpi.launcher(folder, 2).arg("dup")).unwrap().stdout),
            "4 4 4 4\n"
        );
        let aborted = mpi.launcher(folder, 2).arg("wait").output().unwrap();
        assert!(
            !aborted.status.success() && aborted.stdout.is_empty(),
            "{aborted:?}"
        );
    }
}

#[test]
fn a_library_header_says_where_its_blocks_are_cut() {
    let kernel = "void f(int n, double a[n]) {\n#pragma scop\nfor (int i = 2; i < n; i++) a[i] *= 2;\n#pragma endscop\n}\n";
    let main = "#include \"cut.h\"\n#include <stdio.h>\nint main(void) { MPI_Init(0, 0); int rank; MPI_Comm_rank(MPI_COMM_WORLD, &rank);\n\
        long rows = cut_subscripts(MPI_COMM_WORLD, (struct cut_sizes){10}, cut_array_a, 0, 0);\n\
        if (!rank) printf(\"%ld\", rows);\nreturn MPI_Finalize(); }\n";
    for (options, rows) in [("", "6"), ("--distribute a[block]", "5")] {
        let main = scratch("main.c", main);
        let folder = main.folder.path();
        translate(
            &scratch("cut.c", kernel).path,
            &format!("--emit library {options}"),
            &folder.join("cut.c"),
        );
        Mpi::OpenMpi.build(folder, "main.c cut.c");
        assert_eq!(Mpi::OpenMpi.output(folder, 2), rows);
        let header = std::fs::read_to_string(folder.join("cut.h")).unwrap();
        let header = header.split_whitespace().collect::<Vec<_>>().join(" ");
        assert_eq!(
            header.contains("cuts the subscripts in use, 2 to n - 1"),
            rows == "6",
            "{header}"
        );
    }
}

#[test]
fn files_need_to_be_on_rank_0_alone() {
    let kernel = "params = { N = 900 }\n[arrays.A]\nextent = '[N] -> { A[i, j] : 0 <= i, j < N }'\ninit = 'i * N + j'\n\
        distribute = '[cyclic, cyclic]'\n[[statements]]\ndomain = '[N] -> { S[i] : 0 <= i < N }'\nbody = 'A[i][i] += 1;'\n";
    let file = scratch("kernel.toml", kernel);
    let folder = file.folder.path();
    translate(&file.path, "--target c", &folder.join("one.c"));
    shell(
        folder,
        "gcc one.c -o one && ./one --write A=first.npy && ./one --read A=first.npy --write A=second.npy",
    );
    translate(&file.path, "--target mpi", &folder.join("out.c"));
    std::fs::create_dir(folder.join("elsewhere")).unwrap();
    for mpi in BOTH {
        mpi.build(folder, "out.c");
        let arguments = ["--read", "A=first.npy", "--write", "A=spread.npy"];
        let mut command = mpi.launcher(folder, 1);
        command
            .args(arguments)
            .args([":", "-n", "3", "-wdir"])
            .arg(folder.join("elsewhere"));
        execute(command.arg(folder.join("a.out")).args(arguments)).unwrap();
        shell(folder, "cmp second.npy spread.npy && rm spread.npy");
    }
}
