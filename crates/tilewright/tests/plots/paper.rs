//! Figures for a paper: PDF and TikZ, as poppler and LaTeX read them.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use itertools::Itertools;
use roxmltree::Document;
use tilewright_judge::programs::execute;

use crate::common::{Scratch, data, scratch, text};
use crate::reading::{PROFILE, all, plot_to, svg, words, written};

const AWKWARD_TITLE: &str = r"a_b #1 $x$ 5% & {\input} ^~ <|> -- é 字";

fn output_of(program: &str, arguments: &[&str], folder: &Path) -> String {
    let output = Command::new(program)
        .args(arguments)
        .current_dir(folder)
        .output();
    let output = output.unwrap_or_else(|_| panic!("{program} is not installed"));
    assert!(
        output.status.success(),
        "{program}: {}",
        text(&output.stdout)
    );
    text(&output.stdout)
}

/// The words of a PDF of one page, and the page's width in points.
fn read_pdf(folder: &Path, name: &str) -> (String, f64) {
    let facts = output_of("pdfinfo", &[name], folder);
    let value = |key: &str| {
        facts
            .split_once(key)
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap()
    };
    assert_eq!(value("Pages:"), "1");
    (
        output_of("pdftotext", &[name, "-"], folder),
        value("Page size:").parse().unwrap(),
    )
}

fn typeset(file: &Scratch) -> (String, f64) {
    let folder = file.folder.path();
    let mut latex = Command::new("pdflatex");
    latex
        .args(["-halt-on-error", "-no-shell-escape", "-jobname=out"])
        .arg(&file.path);
    let outcome = execute(latex.current_dir(folder));
    let log = std::fs::read(folder.join("out.log")).expect("pdflatex is not installed");
    assert!(outcome.is_ok(), "{}", text(&log));
    read_pdf(folder, "out.pdf")
}

#[test]
fn every_kind_of_picture_compiles_with_latex() {
    let profile = scratch("run.json", PROFILE);
    let pictures = [
        (
            "tiles --tile-size 2 --palette print",
            data("tiles/two_cycles.toml"),
        ),
        (
            "graph --tile-size 2 --font serif",
            data("tiles/three_cycle.toml"),
        ),
        ("owners --rank 1", data("kernels/vecadd.c")),
        ("messages --palette grey", data("datasets/data_5.toml")),
        ("timeline", profile.path.clone()),
    ];
    let document = scratch("paper.tex", "");
    let mut paper = "\\documentclass{article}\\usepackage[paperheight=150cm]{geometry}\\usepackage{tikz}\\begin{document}\n".to_owned();
    for (number, (command, file)) in pictures.iter().enumerate() {
        let figure = document.folder.path().join(format!("figure{number}.tex"));
        assert!(
            plot_to(&format!("{command} --width 12cm"), file, &figure)
                .status
                .success()
        );
        paper += &format!("\\noindent\\input{{figure{number}}}\n\n");
    }
    std::fs::write(&document.path, paper + "The last words.\\end{document}\n").unwrap();
    let (printed, _) = typeset(&document);
    for word in [
        "Repaired",
        "tile on a cycle",
        "receives",
        "Needed",
        "12 messages",
        "The last words.",
    ] {
        assert!(printed.contains(word), "{word} is not in {printed}");
    }
}

#[test]
fn a_figure_is_as_wide_as_asked_and_its_words_stay_words() {
    let file = data("tiles/two_cycles.toml");
    let command = format!("tiles --tile-size 2 --width 14cm --title '{AWKWARD_TITLE}'");
    let (from_tex, tex_width) =
        typeset(&scratch("figure.tex", written(&command, &file, "out.tex")));
    let pdf = scratch("figure.pdf", written(&command, &file, "out.pdf"));
    let (from_pdf, pdf_width) = read_pdf(pdf.folder.path(), "figure.pdf");
    for width in [tex_width, pdf_width] {
        assert!((width - 14.0 / 2.54 * 72.0).abs() < 0.5, "{width}");
    }
    assert!(
        from_pdf.contains(AWKWARD_TITLE.trim_end_matches(" 字")),
        "{from_pdf}"
    );
    for part in ["#1", "5% &", "input", "--", "[U+5B57]"] {
        assert!(from_tex.contains(part), "{part} is not in {from_tex}");
    }
    assert!(
        pdf.path.metadata().unwrap().len() < 100_000,
        "the whole font is in the file"
    );
}

#[test]
fn words_keep_their_size_at_any_width() {
    for (width, points) in [("85mm", 6.0), ("7in", 6.0), ("7in", 10.0)] {
        let command =
            format!("tiles --repair none --tile-size 2 --width {width} --font-size {points}pt");
        let svg = svg(&command, data("tiles/two_cycles.toml"));
        let picture = Document::parse(&svg).unwrap();
        let root = picture.root_element();
        let units: f64 = root
            .attribute("viewBox")
            .unwrap()
            .split(' ')
            .nth(2)
            .unwrap()
            .parse()
            .unwrap();
        let pixels: f64 = root.attribute("width").unwrap().parse().unwrap();
        let tick = all(root, "axis")[0]
            .children()
            .find(|it| it.has_tag_name("text"))
            .unwrap();
        let size: f64 = tick.attribute("font-size").unwrap().parse().unwrap();
        assert!(
            (size * pixels / units * 0.75 - points).abs() < 0.05,
            "{command}"
        );
    }
}

#[test]
fn labels_fonts_and_palettes_are_as_asked() {
    let drawn = |options: &str| {
        svg(
            &format!("tiles --tile-size 2 {options}"),
            data("tiles/two_cycles.toml"),
        )
    };
    for (labels, expected) in [("all", [1, 1]), ("legend", [0, 1]), ("none", [0, 0])] {
        let svg = drawn(&format!("--labels {labels}"));
        let picture = Document::parse(&svg).unwrap();
        assert_eq!(
            ["heading", "legend"].map(|class| all(picture.root(), class).len()),
            expected
        );
        assert!(words(picture.root()).contains(&"j".to_owned()));
    }
    assert!(!drawn("--font serif").contains("Sans"));

    let grey = drawn("--palette grey");
    let picture = Document::parse(&grey).unwrap();
    let paints = picture
        .descendants()
        .flat_map(|it| [it.attribute("fill"), it.attribute("stroke")]);
    let colours: BTreeSet<&str> = paints
        .flatten()
        .filter_map(|paint| paint.strip_prefix('#'))
        .collect();
    assert!(
        colours.len() > 4
            && colours
                .iter()
                .all(|hex| hex.as_bytes().chunks(2).all_equal())
    );
    // Without its colour, an illegal arrow is told by its dashes.
    let is_dashed = |class| {
        all(picture.root(), class)
            .iter()
            .filter(|it| it.has_attribute("stroke-dasharray"))
            .count()
    };
    assert_eq!([is_dashed("illegal"), is_dashed("dependence")], [2, 2]);
}

#[test]
fn a_length_needs_its_unit() {
    let output = scratch("out.pdf", "as it was");
    for option in [
        "--width 85",
        "--width 0mm",
        "--width nanin",
        "--font-size 1pt",
    ] {
        let result = plot_to(
            &format!("tiles {option}"),
            &data("tiles/backward.toml"),
            &output.path,
        );
        assert_eq!(result.status.code(), Some(2), "{option}");
    }
    assert_eq!(std::fs::read_to_string(&output.path).unwrap(), "as it was");
}
