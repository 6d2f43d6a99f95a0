//! Tiny kernel files, for the unit tests of other crates.
//!
//! A statement is a domain and a body, such as `S[i] : 1 <= i < N` and `A[i] = A[i - 1];`. The only
//! size is `N`, and every subscript runs from 0 to `N`.

use std::collections::BTreeMap;

use itertools::Itertools;

/// A kernel file that declares each array that the bodies name: capitals, and the scalar `s`.
pub fn kernel_file(element: &str, statements: &[(impl AsRef<str>, impl AsRef<str>)]) -> String {
    let mut text = "params = { N = 16 }\n".to_owned();
    let mut ranks = BTreeMap::<String, usize>::new();
    for (domain, body) in statements {
        let domain = domain.as_ref();
        let body = body.as_ref();
        text += &format!("[[statements]]\ndomain = \"[N] -> {{ {domain} }}\"\n");
        text += &format!("body = \"{body}\"\n");
        ranks.extend(references(body));
    }
    for (name, rank) in ranks {
        let subscripts = (0..rank).map(|number| format!("e{number}")).collect_vec();
        let bounds = subscripts
            .iter()
            .map(|name| format!("0 <= {name} <= N"))
            .join(" and ");
        let bounds = if rank == 0 { "true" } else { &bounds };
        let extent = format!("[N] -> {{ {name}[{}] : {bounds} }}", subscripts.join(", "));
        text += &format!("[arrays.{name}]\ntype = \"{element}\"\nextent = \"{extent}\"\n");
    }
    text
}

/// The name and the number of subscripts of each reference to an array.
fn references(body: &str) -> Vec<(String, usize)> {
    // With its subscripts emptied, a reference is one word, such as `A[][]`.
    let mut emptied = String::new();
    let mut is_in_subscript = false;
    for character in body.chars() {
        is_in_subscript &= character != ']';
        if !is_in_subscript {
            emptied.push(character);
        }
        is_in_subscript |= character == '[';
    }
    let mut references = Vec::new();
    for word in emptied.split([' ', '(', ')', ',', ';']) {
        if word == "s" || word.starts_with(char::is_uppercase) {
            references.push((word.replace("[]", ""), word.matches('[').count()));
        }
    }
    references
}
