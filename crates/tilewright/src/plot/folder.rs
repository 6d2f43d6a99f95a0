//! A picture for each kernel of a folder, several at a time.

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
    let marks_region = |text: Vec<u8>| {
        let words = |line: &str| {
            line.replace('#', " ")
                .split_whitespace()
                .take(2)
                .eq(["pragma", "scop"])
        };
        String::from_utf8_lossy(&text)
            .trim_start_matches('\u{feff}')
            .lines()
            .any(words)
    };
    match file.extension().map(|ending| ending.to_ascii_lowercase()) {
        _ if file.is_dir() => false,
        Some(ending) if ending == "c" => std::fs::read(file).map_or(true, marks_region),
        ending => ending.is_some_and(|ending| ending == "toml"),
    }
}

/// A kernel that is refused does not stop the others.
pub fn draw_all(
    folder: &Path,
    output: &Path,
    ending: &str,
    threads: Option<usize>,
    draw: Draw,
) -> Result<(), Error> {
    let entries = folder
        .read_dir()
        .and_then(|entries| entries.map_ok(|entry| entry.path()).try_collect());
    let entries: Vec<PathBuf> = entries
        .map_err(|error| system_error(&format!("cannot read {}", folder.display()), &error))?;
    let files = entries
        .into_iter()
        .filter(|file| is_kernel(file))
        .sorted()
        .collect_vec();
    if files.is_empty() {
        let why = "it has no .toml file, and no .c file with `#pragma scop`";
        return Err(system_error(
            &format!("nothing to draw in {}", folder.display()),
            &why,
        ));
    }
    std::fs::create_dir_all(output)
        .map_err(|error| system_error(&format!("cannot make {}", output.display()), &error))?;
    let stems = files.iter().map(|file| file.file_stem()).counts();
    let progress = ProgressBar::new(files.len() as u64);
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} {wide_msg}");
    progress.set_style(style.map_err(|error| internal_error(&error.to_string()))?);
    progress.tick();
    let tell = |messages: &[String]| progress.suspend(|| output::warn(messages));
    let draw_one = |file: &PathBuf| {
        let name = if stems[&file.file_stem()] > 1 {
            file.file_name()
        } else {
            file.file_stem()
        };
        let mut name = name.unwrap_or_default().to_owned();
        progress.set_message(name.display().to_string());
        name.push(format!(".{ending}"));
        let picture = output.join(name);
        let drawn = with_deep_stack(|| draw(file, &picture, &tell))
            .map_err(|error| tell(&[error.to_string()]));
        progress.inc(1);
        drawn.ok().map(|()| picture)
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
    output::print(
        pictures
            .iter()
            .map(|picture| format!("{}\n", picture.display()))
            .join("")
            .as_bytes(),
    )?;
    match files.len() - pictures.len() {
        0 => Ok(()),
        failed => Err(system_error(
            &folder.display().to_string(),
            &format!("{failed} of {} not drawn", counted(files.len(), "kernel")),
        )),
    }
}
