//! A picture for each kernel of a folder, several at a time.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use rayon::prelude::*;
use tilewright_driver::{barrier::with_deep_stack, internal_error, system_error};
use tilewright_viz::counted;

use crate::{Error, output};

/// Draws the first file into the second, and passes its warnings on.
type Draw<'a> = &'a (dyn Fn(&Path, &Path, &dyn Fn(&[String])) -> Result<(), Error> + Sync);

/// Kernel files, and C files that mark a region. Other C files are helpers of those.
fn is_kernel(file: &Path) -> bool {
    let ending = file.extension().unwrap_or_default();
    if file.is_dir() {
        false
    } else if ending.eq_ignore_ascii_case("c") {
        // A file that cannot be read is taken, so that the user hears of it.
        std::fs::read(file).map_or(true, |bytes| marks_region(&bytes))
    } else {
        ending.eq_ignore_ascii_case("toml")
    }
}

fn marks_region(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes).replace('#', " ");
    let mut lines = text.trim_start_matches('\u{feff}').lines();
    lines.any(|line| line.split_whitespace().take(2).eq(["pragma", "scop"]))
}

/// The kernels of a folder, by name. There is at least one.
fn kernels_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let unreadable =
        |error: std::io::Error| system_error(&format!("cannot read {}", folder.display()), &error);
    let mut kernels = Vec::new();
    for entry in folder.read_dir().map_err(unreadable)? {
        let file = entry.map_err(unreadable)?.path();
        if is_kernel(&file) {
            kernels.push(file);
        }
    }
    if kernels.is_empty() {
        let why = "it has no .toml file, and no .c file with `#pragma scop`";
        return Err(system_error(
            &format!("nothing to draw in {}", folder.display()),
            &why,
        ));
    }
    kernels.sort();
    Ok(kernels)
}

/// A kernel's name without its ending, unless another of `all` has the same.
fn short_name(kernel: &Path, all: &[PathBuf]) -> OsString {
    let namesakes = all
        .iter()
        .filter(|other| other.file_stem() == kernel.file_stem());
    let name = if namesakes.count() > 1 {
        kernel.file_name()
    } else {
        kernel.file_stem()
    };
    name.unwrap_or_default().to_owned()
}

/// A kernel that is refused does not stop the others.
pub fn draw_all(
    folder: &Path,
    output: &Path,
    ending: &str,
    threads: Option<usize>,
    draw: Draw,
) -> Result<(), Error> {
    let files = kernels_in(folder)?;
    std::fs::create_dir_all(output)
        .map_err(|error| system_error(&format!("cannot make {}", output.display()), &error))?;
    let progress = ProgressBar::new(files.len() as u64);
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} {wide_msg}");
    progress.set_style(style.map_err(|error| internal_error(&error.to_string()))?);
    progress.tick();
    let tell = |messages: &[String]| progress.suspend(|| output::warn(messages));
    let draw_one = |file: &PathBuf| {
        let mut name = short_name(file, &files);
        progress.set_message(name.display().to_string());
        name.push(format!(".{ending}"));
        let picture = output.join(name);
        let drawn = with_deep_stack(|| draw(file, &picture, &tell));
        if let Err(error) = &drawn {
            tell(&[error.to_string()]);
        }
        progress.inc(1);
        drawn.is_ok().then_some(picture)
    };
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads.unwrap_or(0))
        .build();
    let pool = pool.map_err(|error| system_error("cannot start a thread", &error))?;
    let pictures: Vec<_> = pool.install(|| {
        files
            .par_iter()
            .with_max_len(1)
            .filter_map(draw_one)
            .collect()
    });
    progress.finish_and_clear();
    let lines = pictures
        .iter()
        .map(|picture| format!("{}\n", picture.display()))
        .join("");
    output::print(lines.as_bytes())?;
    let failed = files.len() - pictures.len();
    if failed > 0 {
        let why = format!("{failed} of {} not drawn", counted(files.len(), "kernel"));
        return Err(system_error(&folder.display().to_string(), &why));
    }
    Ok(())
}
