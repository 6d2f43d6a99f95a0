//! Every experiment in its quick mode. They start the `tilewright` program, so test the whole
//! workspace.

use std::path::Path;
use std::process::Command;

use tilewright_experiments::file;
use tilewright_judge::programs::{execute, mpirun};

/// The rows of a table, once the experiment has also left its plot and its provenance.
fn rows(program: &str, arguments: &[&str], [name, plot]: [&str; 2]) -> Vec<Vec<String>> {
    let folder = tempfile::tempdir().unwrap();
    execute(
        Command::new(program)
            .args(arguments)
            .args(["--quick", "-o"])
            .arg(folder.path()),
    )
    .unwrap();
    let read = |file: &str| std::fs::read_to_string(folder.path().join(name).join(file)).unwrap();
    assert!(read("provenance.txt").contains("gcc: ") && read(plot).contains("<circle"));
    let table = read(&format!("{name}.csv"));
    csv::Reader::from_reader(table.as_bytes())
        .deserialize()
        .map(Result::unwrap)
        .collect()
}

fn number(cell: &str) -> f64 {
    cell.parse().unwrap()
}

#[test]
fn datasets_send_what_was_predicted() {
    assert_eq!(
        rows(
            env!("CARGO_BIN_EXE_datasets"),
            &[],
            ["datasets", "traffic.svg"]
        )[0][..4],
        ["data_3", "3", "2304", "2304"]
    );
}

#[test]
fn rectangles_of_a_stencil_are_legal_once_corrected() {
    let rows = rows(
        env!("CARGO_BIN_EXE_tilings"),
        &[],
        ["tilings", "jacobi_1d.svg"],
    );
    assert_eq!([&rows[0][3], &rows[2][3], &rows[2][4]], ["no", "yes", "0"]);
    assert!(
        number(&rows[0][4]) > 0.0 && number(&rows[3][7]) > 0.0,
        "{rows:?}"
    );
}

#[test]
fn no_distribution_beats_the_lower_bound() {
    let rows = rows(
        env!("CARGO_BIN_EXE_distributions"),
        &["--n", "512"],
        ["distributions", "distributions.svg"],
    );
    assert!(
        rows.len() == 5 && rows.iter().all(|row| number(&row[4]) >= 1.0),
        "{rows:?}"
    );
    assert!(number(&rows[1][2]) < number(&rows[0][2]));
}

#[test]
fn benchmarks_give_a_figure_for_each_kernel() {
    let speed = rows(env!("CARGO_BIN_EXE_speed"), &[], ["speed", "speed.svg"]);
    let scaling = rows(
        env!("CARGO_BIN_EXE_scaling"),
        &[],
        ["scaling", "scaling.svg"],
    );
    assert!(
        speed.len() == 3 && speed.iter().all(|row| number(&row[2]) >= 0.0),
        "{speed:?}"
    );
    assert!(
        scaling.len() == 2 && number(&scaling[0][2]) >= 0.0,
        "{scaling:?}"
    );
}

#[test]
fn a_calibration_feeds_a_plan_whose_messages_are_replayed() {
    let folder = tempfile::tempdir().unwrap();
    let network = folder.path().join("network.toml");
    let plan = folder.path().join("plan.json");
    let calibrate = Path::new(env!("CARGO_BIN_EXE_calibrate"));
    execute(mpirun(2, calibrate).arg("-o").arg(&network)).unwrap();
    let mut comm = Command::new(calibrate.with_file_name("tilewright"));
    comm.arg("comm")
        .arg(file("data/datasets/data_3.toml"))
        .arg("--messages")
        .arg("--calibration")
        .arg(&network);
    std::fs::write(&plan, execute(&mut comm).unwrap().stdout).unwrap();
    let replay = |ranks| execute(mpirun(ranks, Path::new(env!("CARGO_BIN_EXE_replay"))).arg(&plan));
    assert!(
        String::from_utf8_lossy(&replay(3).unwrap().stdout)
            .starts_with("2304 bytes in 6 messages and 1 exchanges")
    );
    assert!(
        replay(2)
            .unwrap_err()
            .to_string()
            .contains("it is for 3 ranks")
    );
}

#[test]
fn applications_get_a_share_of_a_roof() {
    let rows = rows(
        env!("CARGO_BIN_EXE_speed"),
        &["--applications"],
        ["applications", "applications.svg"],
    );
    assert_eq!([&rows[0][0], &rows[0][5]], ["chip_temperature", "memory"]);
    assert!(
        number(&rows[0][4]) > 0.0 && number(&rows[0][7]).is_finite(),
        "{rows:?}"
    );
}

#[test]
fn the_programs_by_hand_give_the_results_of_ours() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_scaling"));
    command.args(["by-hand", "--ranks", "3", "--quick", "-o"]);
    execute(command.arg(folder.path())).unwrap();
    let table = std::fs::read_to_string(folder.path().join("by_hand/by_hand.csv")).unwrap();
    assert!(table.contains("heat_swap") && table.contains("conjugate_gradient"));
}

#[test]
fn the_gpu_benchmark_times_the_kernels_and_counts_the_copies() {
    let rows = rows(
        env!("CARGO_BIN_EXE_gpu"),
        &["--opencl", "matmul"],
        ["gpu", "gpu.svg"],
    );
    assert!(
        rows[0][2..5].iter().all(|cell| number(cell) > 0.0),
        "{rows:?}"
    );
}
