//! Formulas against enumeration.

use fastrand::Rng;
use itertools::Itertools;
use tilewright_count::{Error, Notation, card, card_of_images, count, count_around, sum};
use tilewright_isl::{Polynomial, Set};

const COORDINATES: [&str; 5] = ["a", "b", "c", "d", "e"];

/// A sum of one or two of the names, with small coefficients and a constant.
fn affine(random: &mut Rng, names: &[&str]) -> String {
    let mut terms = vec![random.i64(-3..=3).to_string()];
    for _ in 0..random.usize(1..=2) {
        let coefficient = random.choice([-2, -1, -1, 1, 1, 1, 1, 2, 3]).unwrap();
        terms.push(format!("{coefficient} * {}", random.choice(names).unwrap()));
    }
    format!("({})", terms.join(" + "))
}

/// A loop nest, cut by inequalities, strides, divisions, projections and unions.
fn random_set(seed: u64) -> String {
    let random = &mut Rng::with_seed(seed);
    let coordinates = &COORDINATES[..1 + seed as usize % 5];
    let mut conditions = Vec::new();
    for (position, name) in coordinates.iter().enumerate() {
        let outer = &coordinates[..position];
        let lower = *random
            .choice(&[&["0", "0", "1", "-2"], outer].concat())
            .unwrap();
        let upper = *random
            .choice(&[&["n", "n", "m", "4"], outer].concat())
            .unwrap();
        conditions.push(format!("{lower} <= {name} <= {upper}"));
    }
    let all = [coordinates, &["n", "m"]].concat();
    for _ in 0..random.usize(1..=if coordinates.len() > 3 { 1 } else { 2 }) {
        let (x, y) = (affine(random, coordinates), affine(random, &all));
        let k = random.i64(2..=4);
        conditions.push(match random.usize(0..7) {
            0 => format!("{x} <= {y}"),
            1 => format!("{x} mod {k} = {}", random.i64(0..k)),
            2 => format!("({x} + {y}) mod {k} <= {}", random.i64(0..k - 1)),
            3 => format!("floor({x}/{k}) <= {y}"),
            4 => format!("floor({x}/{k}) = floor({y}/2)"),
            5 => format!("(exists q : {x} <= {k}q <= {y})"),
            _ => format!("({x} <= 2 or {y} mod 2 = 0)"),
        });
    }
    let tuple = coordinates.join(", ");
    format!("[n, m] -> {{ [{tuple}] : {} }}", conditions.join(" and "))
}

fn sizes(n: i64, m: i64) -> [(String, i64); 2] {
    [("n".to_owned(), n), ("m".to_owned(), m)]
}

fn agrees_with_enumeration(seeds: std::ops::Range<u64>) {
    let mut with_points = 0;
    for seed in seeds.clone() {
        let text = random_set(seed);
        let set: Set = text.parse().unwrap();
        let formula = count(&set).unwrap_or_else(|error| panic!("{text}: {error}"));
        let random = &mut Rng::with_seed(seed);
        for _ in 0..8 {
            let sizes = sizes(random.i64(-2..13), random.i64(-2..13));
            let expected = set.at(&sizes).unwrap().count().unwrap();
            let value = formula.value_at(&sizes).unwrap();
            assert_eq!(value, expected.into(), "{text} at {sizes:?}");
        }
        with_points += usize::from(!formula.is_zero());
    }
    assert!(
        4 * with_points > 3 * seeds.count(),
        "too many sets are empty"
    );
}

#[test]
fn random_sets_have_as_many_points_as_their_formulas_say() {
    agrees_with_enumeration(0..60);
}

#[test]
fn a_count_around_some_sizes_is_right_there_and_wherever_else_it_speaks() {
    for seed in (0..30).filter(|seed| seed % 5 < 3) {
        let set: Set = random_set(seed).parse().unwrap();
        let formula = count_around(&set, &sizes(9, 7)).unwrap();
        for (n, m) in (0..13).cartesian_product(0..13) {
            let expected = set.at(&sizes(n, m)).unwrap().count().unwrap();
            let value = formula.value_at(&sizes(n, m)).unwrap();
            let is_silent = value.is_zero() && (n, m) != (9, 7);
            assert!(is_silent || value == expected.into(), "{set} at {n}, {m}");
        }
    }
}

#[test]
#[ignore = "takes minutes; run it with --release"]
fn so_have_a_thousand() {
    agrees_with_enumeration(1000..2000);
}

fn value(polynomial: &Polynomial, n: i64, m: i64) -> String {
    let constant = |value: i64| format!("{{ [({value})] }}").parse().unwrap();
    let values = [("n".to_owned(), constant(n)), ("m".to_owned(), constant(m))];
    let text = polynomial.substitute(&values).unwrap().to_string();
    let number = text.rsplit('{').next().unwrap().trim_matches(['}', ' ']);
    if number.is_empty() { "0" } else { number }.to_owned()
}

#[test]
fn sums_of_polynomials_agree_with_enumeration() {
    for seed in (0..40).filter(|seed| seed % 5 == 1) {
        let set: Set = random_set(seed).parse().unwrap();
        let weight: Polynomial = "[n, m] -> { [a, b] -> a^2 * b - n * floor((a + b)/3) + 1 }"
            .parse()
            .unwrap();
        let total = sum(&weight.intersect_domain(&set.to_union().unwrap()).unwrap()).unwrap();
        for (n, m) in [(0, 5), (7, 3), (9, 12)] {
            let points = set.at(&sizes(n, m)).unwrap().points().unwrap();
            let weights = points
                .iter()
                .map(|x| x[0] * x[0] * x[1] - n * (x[0] + x[1]).div_euclid(3) + 1);
            assert_eq!(
                value(&total, n, m),
                weights.sum::<i64>().to_string(),
                "{set}"
            );
        }
    }
}

#[test]
fn a_count_is_exact_beyond_64_bits() {
    let cube = "[n, m] -> { [i, j, k] : 0 <= i, j < n and 0 <= 1024k < m }";
    let formula = card(&cube.parse().unwrap()).unwrap();
    let expected = (1i128 << 80) * ((1 << 30) + 1);
    assert_eq!(
        value(&formula, 1 << 40, (1 << 40) + 1),
        expected.to_string()
    );
}

#[test]
fn the_images_of_a_map_are_counted_for_each_point() {
    let later = "[n] -> { S[i] -> T[j, k] : 0 <= i < j < n and 0 <= k <= i }";
    let formula = card_of_images(&later.parse().unwrap()).unwrap();
    let expected = "[n] -> { S[i] -> (n - 1 - i) * (i + 1) : 0 <= i < n - 1 }";
    assert!(
        formula
            .is_obviously_equal(&expected.parse().unwrap())
            .unwrap()
    );
}

#[test]
fn an_unbounded_set_is_refused() {
    let ray = "[n] -> { [i] : i >= n }".parse().unwrap();
    assert_eq!(count(&ray).unwrap_err(), Error::Unbounded);
}

#[test]
fn formulas_are_factored_for_the_reader() {
    let interior = "[n, time_steps] -> { [t, i, j] : 0 <= t < time_steps and 0 < i, j < n - 1 }";
    let formula = count(&interior.parse().unwrap()).unwrap();
    let cases = formula.cases(Notation::Isl).unwrap();
    let formulas = cases.iter().map(|case| &case.formula).collect_vec();
    assert_eq!(formulas, ["time_steps * (n - 2)^2"]);
    assert!(
        formula
            .latex()
            .unwrap()
            .starts_with(r"\mathit{time\_steps} \, (n - 2)^{2}")
    );
}
