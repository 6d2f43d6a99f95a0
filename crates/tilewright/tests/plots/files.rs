//! The files that `plot` writes, and those that it leaves alone.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use roxmltree::Document;

use crate::common::{data, scratch, text};
use crate::reading::{PROFILE, all, plot_to, svg, words, written};

#[test]
fn a_png_is_the_svg_at_twice_the_size_with_its_words() {
    let file = data("tiles/backward.toml");
    let command = |title: &str| format!("tiles --title {title}");
    let svg = svg(&command("one"), &file);
    let png = written(&command("one"), &file, "out.PNG");
    let picture = Document::parse(&svg).unwrap();
    let size = ["width", "height"].map(|name| {
        2 * picture
            .root_element()
            .attribute(name)
            .unwrap()
            .parse::<u32>()
            .unwrap()
    });
    assert_eq!(
        (&png[1..4], &png[16..24]),
        (&b"PNG"[..], &size.map(u32::to_be_bytes).concat()[..])
    );
    assert!(
        png == written(&command("one"), &file, "out.png")
            && png != written(&command("eon"), &file, "out.png")
    );
}

#[test]
fn a_users_words_stay_words() {
    let file = scratch(
        "<b>&\"'\u{1}.toml",
        std::fs::read(data("tiles/backward.toml")).unwrap(),
    );
    let svg = svg("tiles", &file.path);
    assert_eq!(
        words(Document::parse(&svg).unwrap().root())[0],
        "Tiles of <b>&\"'\u{fffd}.toml"
    );
}

#[test]
fn every_kernel_of_a_folder_gets_a_picture_of_several_tiles() {
    for (folder, refused) in [
        ("kernels", None),
        ("tiles", None),
        ("datasets", Some("out_of_bounds.toml")),
    ] {
        let output = tempfile::tempdir().unwrap();
        let result = plot_to("tiles --original", &data(folder), output.path());
        assert_eq!(
            result.status.code(),
            Some(i32::from(refused.is_some())),
            "{}",
            text(&result.stderr)
        );
        assert!(refused.is_none_or(|name| text(&result.stderr).contains(&format!("{name}:26:"))));
        let kernels = data(folder)
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let kernels = kernels.filter(|it| {
            it.extension().unwrap() != "h" && refused.is_none_or(|name| !it.ends_with(name))
        });
        let pictures = kernels
            .sorted()
            .map(|it| {
                output
                    .path()
                    .join(it.with_extension("svg").file_name().unwrap())
            })
            .collect_vec();
        assert_eq!(
            text(&result.stdout).lines().map(Path::new).collect_vec(),
            pictures
        );
        for path in pictures {
            let svg = std::fs::read_to_string(&path).unwrap();
            let picture = Document::parse(&svg).unwrap();
            let count = |class| all(all(picture.root(), "panel")[0], class).len();
            let is_legible =
                count("solid") == 1 || count("tile") > 1 && (12..=400).contains(&count("instance"));
            assert!(is_legible && count("axis") > 0, "{}", path.display());
            let spots = all(picture.root(), "instance")
                .into_iter()
                .map(|it| &svg[it.first_element_child().unwrap().range()]);
            assert!(spots.into_iter().all_unique(), "{}", path.display());
        }
    }
}

#[test]
fn a_refusal_has_a_hint_and_leaves_the_output_alone() {
    let matmul = data("kernels/matmul.c");
    let backwards = PROFILE.replace("1.0, 1.5]", "1.5, 1.0]");
    let profiles = BTreeMap::from([
        ("cut", &PROFILE[..40]),
        ("backwards", &backwards),
        ("empty", r#"{"ranks": []}"#),
    ]);
    let profiles: BTreeMap<_, _> = profiles
        .into_iter()
        .map(|(name, text)| (name, scratch("run.json", text)))
        .collect();
    let cases = [
        (
            "tiles --original --param n=100000 --param m=100000",
            matmul.as_path(),
            "a picture takes at most 1,000,000",
        ),
        (
            "tiles --original --param n=30 --param m=30 --param p=30 --tile-size 1",
            &matmul,
            "27,000 tiles are more than",
        ),
        (
            "graph --original --param n=30 --param m=30 --param p=30 --tile-size 2",
            &matmul,
            "Graphviz",
        ),
        ("tiles --param n=0", &matmul, "no instance"),
        ("tiles --axes i,z", &matmul, "no iterator named `z`"),
        (
            "tiles --axes i,j --slice j=0",
            &matmul,
            "`j` is named twice",
        ),
        (
            "tiles --slice k=9 --param p=4",
            &matmul,
            "k runs from 0 to 3",
        ),
        (
            "tiles --colour level --repair none",
            &data("tiles/two_cycles.toml"),
            "form a cycle",
        ),
        (
            "tiles",
            Path::new("{ [i] : i < }"),
            ":1:13: error: this is not a set or map",
        ),
        (
            "tiles",
            Path::new("{ [i] : 0 <= i < 100000000000000000000 }"),
            "64 bits",
        ),
        ("tiles --window z=0..3", &matmul, "no iterator named `z`"),
        ("tiles --at z=3", &matmul, "no size named `z`"),
        ("tiles --statement T", &matmul, "no statement named `T`"),
        ("owners --rank 0 --phase 7", &matmul, "there is no phase 7"),
        ("owners --rank 4", &matmul, "there is no rank 4"),
        ("owners --param n=5000 --param m=5000", &matmul, "elements"),
        ("messages --ranks 257", &matmul, "at most 256 ranks"),
        ("timeline", &profiles["cut"].path, "run.json:2:"),
        ("timeline", &profiles["backwards"].path, "rank 0 has a time"),
        ("timeline", &profiles["empty"].path, "no rank"),
    ];
    let output = scratch("out.svg", "as it was");
    for (command, file, expected) in cases {
        let result = plot_to(command, file, &output.path);
        let message = text(&result.stderr);
        assert!(
            result.status.code() == Some(1)
                && message.contains(expected)
                && message.contains("hint"),
            "{command}: {message}"
        );
    }
    for name in ["out.jpg", "out.dot"] {
        assert_eq!(
            plot_to("tiles", &matmul, &output.folder.path().join(name))
                .status
                .code(),
            Some(2)
        );
    }
    assert_eq!(std::fs::read_to_string(&output.path).unwrap(), "as it was");
    assert_eq!(output.folder.path().read_dir().unwrap().count(), 1);
}
