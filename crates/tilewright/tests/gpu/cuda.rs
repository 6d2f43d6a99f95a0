//! What `nvcc` makes of the CUDA output.

use tilewright_judge::differential::nvcc;
use tilewright_judge::programs::mpirun;

use crate::*;

/// Without a GPU the program must say so; with one it must print what the original does.
fn assert_runs_on_cuda(output: &Output, source: &Path) {
    if text(&output.stderr).contains("there is no CUDA device") {
        last_words(output);
    } else {
        assert_same(&text(&output.stdout), source);
    }
}

#[test]
fn nvcc_builds_the_kernels() {
    let awkward = scratch("awkward.c", AWKWARD);
    for source in a_third(programs("kernels"), 0)
        .into_iter()
        .chain([awkward.path.clone(), data("accept/two_regions.c")])
    {
        let built = trial(Target::Cuda)
            .build(&source)
            .unwrap_or_else(|it| panic!("{}: {it}", source.display()));
        assert_eq!(built.warnings, [""; 0]);
        assert_runs_on_cuda(&Command::new(&built.binary).output().unwrap(), &source);
    }
}

#[test]
fn narrow_kernels_have_no_division_and_none_spills() {
    let folder = tempfile::tempdir().unwrap();
    for source in a_third(programs("kernels"), 0) {
        let name = source.display();
        let compiled = tilewright::compile(&source, &trial(Target::Cuda).options).unwrap();
        std::fs::write(folder.path().join("all.cu"), compiled.kernels.unwrap()).unwrap();
        let mut command = Command::new(nvcc());
        command.args([
            "-O3",
            "-arch=sm_90",
            "-cubin",
            "-keep",
            "-Xptxas=--warn-on-spills",
        ]);
        let output = execute(command.arg("all.cu").current_dir(&folder)).unwrap();
        assert_eq!(text(&output.stderr), "", "{name}");

        let ptx = std::fs::read_to_string(folder.path().join("all.ptx")).unwrap();
        // In a mangled name, `IiE` is the template argument `int`.
        let is_narrow = |entry: &&str| entry.lines().next().unwrap().contains("IiE");
        let narrow: Vec<_> = ptx.split(".entry").filter(is_narrow).collect();
        assert!(!narrow.is_empty());
        for division in ["div.s", "div.u", "rem.s", "rem.u"] {
            assert!(!narrow.concat().contains(division), "{name}: {division}");
        }
    }
}

#[test]
fn cuda_is_a_pair_of_files_that_builds_as_advised() {
    let source = data("datasets/matmul.toml");
    let old = scratch("my out.c", "old");
    let command = format!("compile --target cuda -o '{}'", old.path.display());
    let kernels = old.path.with_file_name("my out_kernels.cu");
    assert_eq!(
        tilewright("compile --target cuda", &source).status.code(),
        Some(2)
    );
    std::fs::create_dir(&kernels).unwrap();
    assert!(refusal(&command, &source).contains("cannot write"));
    assert_eq!(std::fs::read_to_string(&old.path).unwrap(), "old");
    std::fs::remove_dir(&kernels).unwrap();

    let advice = text(&tilewright(&command, &source).stderr);
    let arguments = shlex::split(advice.split_once("with: nvcc").unwrap().1).unwrap();
    assert!(
        arguments.contains(&kernels.display().to_string()),
        "{advice}"
    );
    execute(
        Command::new(nvcc())
            .args(arguments)
            .current_dir(old.folder.path()),
    )
    .unwrap();

    let mut run = Command::new(env!("CARGO_BIN_EXE_tilewright"));
    let report = text(
        &run.args(["run", "--target", "cuda"])
            .arg(&source)
            .env("NVCC", nvcc())
            .output()
            .unwrap()
            .stdout,
    );
    assert!(
        report.contains("PASS")
            || report.contains("FAIL") && report.contains("there is no CUDA device"),
        "{report}"
    );
}

#[test]
fn ranks_with_devices_build() {
    let source = data("programs/heat_swap.c");
    let output = scratch("out.c", "");
    let command = format!("compile --device cuda -o '{}'", output.path.display());
    succeed(&command, &source);
    let mut compiler = Command::new(nvcc());
    compiler
        .args(["-ccbin", "mpicxx", "--fmad=false", "-I"])
        .arg(data("programs"))
        .args(["out.c", "out_kernels.cu", "-o", "heat", "-lm"]);
    execute(compiler.current_dir(&output.folder)).unwrap();

    let binary = output.path.with_file_name("heat");
    let run = mpirun(2, &binary).output().unwrap();
    if !text(&run.stderr).contains("there is no CUDA device") {
        assert_same(&text(&run.stdout), &source);
    }
}
