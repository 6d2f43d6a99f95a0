//! The formulas of `explain` and `comm`, against counts at fixed sizes.

mod common;

use common::*;
use itertools::Itertools;
use serde_json::Value;
use tilewright::isl::{Polynomial, Set};

/// The value of a formula of the JSON output.
fn value(formula: &Value, sizes: &[(&str, i64)]) -> i64 {
    let cases = formula["cases"].as_array().unwrap().iter().map(|case| {
        let [formula, condition] = ["formula", "condition"].map(|key| case[key].as_str().unwrap());
        format!(
            "{formula} : {}",
            if condition.is_empty() {
                "true"
            } else {
                condition
            }
        )
    });
    let names = sizes.iter().map(|(name, _)| name).join(", ");
    let polynomial: Polynomial = format!("[{names}] -> {{ {} }}", cases.format("; "))
        .parse()
        .unwrap();
    let constant = |(name, size): &(&str, i64)| {
        (
            name.to_string(),
            format!("{{ [({size})] }}").parse().unwrap(),
        )
    };
    let number = polynomial
        .substitute(&sizes.iter().map(constant).collect_vec())
        .unwrap()
        .to_string();
    number
        .rsplit('{')
        .next()
        .unwrap()
        .trim_matches([' ', '}'])
        .parse()
        .unwrap_or(0)
}

#[test]
fn the_work_of_each_statement_is_its_number_of_instances() {
    for name in ["cholesky", "rna_folding", "convolution"] {
        let explained = json(
            "explain --formulas --tiling none",
            &data(&format!("kernels/{name}.c")),
        );
        let region = &explained["regions"][0];
        let names = region["parameters"].as_array().unwrap().iter();
        let sizes = names
            .map(|name| name.as_str().unwrap())
            .zip((5..).step_by(4))
            .collect_vec();
        let owned = sizes
            .iter()
            .map(|(name, size)| (name.to_string(), *size))
            .collect_vec();
        for (position, statement) in region["statements"].as_array().unwrap().iter().enumerate() {
            let domain: Set = statement["domain"].as_str().unwrap().parse().unwrap();
            let expected = domain.at(&owned).unwrap().count().unwrap();
            assert_eq!(
                value(&region["formulas"]["work"][position], &sizes),
                expected,
                "{name}"
            );
        }
    }
}

#[test]
fn a_footprint_is_what_a_tile_touches() {
    let rows = [
        (
            "gauss_seidel.c --tiling affine --tile-size 5,6,7",
            [5, 6, 7],
            "0 <= t < 5 and 0 <= t + i < 6 and 0 <= t + j < 7 and -1 <= x - i + y - j <= 1 and -1 <= x - i - y + j <= 1",
        ),
        (
            "jacobi_2d.c --tiling diamond --tile-size 8,8,40",
            [2, 2, 40],
            "(0 <= 2t - i < 8 and 0 <= 2t + i < 8 and 0 <= 2t + j < 40 and x = i and y = j) or \
             (0 <= 2t + 1 - i < 8 and 0 <= 2t + 1 + i < 8 and 0 <= 2t + 1 + j < 40 \
              and -1 <= x - i + y - j <= 1 and -1 <= x - i - y + j <= 1)",
        ),
    ];
    for (call, sides, touched) in rows {
        let (name, options) = call.split_once(' ').unwrap();
        let explained = json(
            &format!("explain --formulas {options}"),
            &data("kernels").join(name),
        );
        let first_array = &explained["regions"][0]["formulas"]["tiles"][0]["footprint"][0];
        let elements: Set = format!("{{ [x, y] : exists t, i, j : {touched} }}")
            .parse()
            .unwrap();
        let sides = ["B0", "B1", "B2"].into_iter().zip(sides).collect_vec();
        assert_eq!(
            value(first_array, &sides),
            elements.count().unwrap(),
            "{call}"
        );
    }
}

#[test]
fn what_a_rank_sends_adds_up_to_its_row() {
    type Row<'a> = (&'a str, &'a [(&'a str, i64)], &'a [(&'a str, i64)]);
    let rows: [Row; 4] = [
        (
            "jacobi_2d.c --ranks 4",
            &[("n", 50), ("steps", 7)],
            &[("B0", 13)],
        ),
        (
            "jacobi_2d.c --grid 3x2 --sender 5",
            &[("n", 50), ("steps", 7)],
            &[("B0", 17), ("B1", 25)],
        ),
        (
            "lu.c --ranks 3 --distribute 'A[cyclic(4),*]'",
            &[("n", 61)],
            &[],
        ),
        (
            "jacobi_1d.c --distribute '{ U[i] -> [floor(i/5) mod 3] }'",
            &[("n", 83), ("steps", 4)],
            &[],
        ),
    ];
    for (call, sizes, blocks) in rows {
        let (name, options) = call.split_once(' ').unwrap();
        let params = sizes
            .iter()
            .map(|(name, size)| format!("--param {name}={size}"))
            .join(" ");
        let traffic = json(
            &format!("comm --formulas {options} {params}"),
            &data("kernels").join(name),
        );
        let formulas = &traffic["regions"][0]["formulas"];
        let row = traffic["sent"][formulas["rank"].as_u64().unwrap() as usize]
            .as_array()
            .unwrap();
        let expected: i64 = row.iter().map(|count| count.as_i64().unwrap()).sum();
        let arrays = formulas["sent"].as_array().unwrap().iter();
        let sent: i64 = arrays
            .map(|array| value(array, &[sizes, blocks].concat()))
            .sum();
        assert!(expected > 0);
        assert_eq!(sent, expected, "{call}: {formulas}");
    }
}

fn keys(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| keys(item, found)),
        Value::Object(fields) => {
            for (key, field) in fields {
                found.push(key.clone());
                // Its keys are the program's own names.
                if key != "sizes" {
                    keys(field, found);
                }
            }
        }
        _ => {}
    }
}

#[test]
fn the_reference_has_each_key_of_the_json_outputs() {
    let reference = std::fs::read_to_string(data("../docs/json.md")).unwrap();
    let mut found = Vec::new();
    for (command, file) in [
        ("explain --formulas", "kernels/lu.c"),
        ("explain --target mpi", "kernels/jacobi_1d.c"),
        ("explain --target opencl", "kernels/matmul.c"),
        ("explain", "programs/lu_pivoting.c"),
        ("tiles --tile-size 4", "kernels/jacobi_1d.c"),
        ("comm --formulas --messages", "kernels/jacobi_1d.c"),
    ] {
        keys(&json(command, &data(file)), &mut found);
    }
    assert!(found.iter().unique().count() > 80);
    found.retain(|key| !reference.contains(&format!("`{key}`")));
    assert_eq!(found, Vec::<String>::new());
}
