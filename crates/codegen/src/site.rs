//! What stands in the user's function in front of a region: the tests of the build, and the call.
//!
//! ```c
//! #define TILEWRIGHT_REGION_1
//!   if (!(1
//! #ifdef FAST
//! #undef TILEWRIGHT_REGION_1
//!       && tilewright_fall_back(15, "`#ifdef FAST` takes another branch in this build")
//! #endif
//!       && TILEWRIGHT_EXPANDS(15, "(2 * 3 + 1)", WIDTH)
//! #ifdef TILEWRIGHT_REGION_1
//!       && TILEWRIGHT_HAS_TYPE(15, in, double *)
//!       && tilewright_region_1(..)
//! #endif
//!      )) {
//! ```
//!
//! In another branch the names that the call uses may not exist. So the call, and the region's functions at the end
//! of the file, are compiled only while the region's macro is defined.

pub mod cpp;

use itertools::Itertools;
use tilewright_c::print;
use tilewright_c::{Ending, Expr, Guard, Language, Need, Site, Stretch, TextCheck, call, text};

/// The macro that is defined if the build takes the branches that the region was read in.
pub fn same_branches_macro(number: usize) -> String {
    format!("TILEWRIGHT_REGION_{number}")
}

/// The text before the original loops. `call` returns whether it has computed the region.
pub fn opening(site: &Site, number: usize, line: usize, call: &Expr) -> String {
    let mut opening = "{ /* The original loops are the fallback. */\n".to_owned();
    opening += &declare_locals(site);
    opening += &format!("#define {}\n", same_branches_macro(number));
    opening += "  if (!(1\n";
    opening + &tests_and_call(site, number, line, call) + "     )) {\n"
}

fn declare_locals(site: &Site) -> String {
    let mut opening = String::new();
    for local in &site.locals {
        opening += &format!("  long {local} __attribute__((__unused__)) = 0;\n");
    }
    if site.stretch.is_some() {
        opening += &format!(
            "  long {} __attribute__((__unused__)) = 1;\n",
            Stretch::STEPS
        );
    }
    opening
}

/// The operands of the condition under which the region has been computed, each after its `&&`.
fn tests_and_call(site: &Site, number: usize, line: usize, call: &Expr) -> String {
    let is_same = same_branches_macro(number);
    let mut opening = String::new();
    for check in &site.text_checks {
        opening += &text_check(check, &is_same, line);
    }
    opening += &format!("#ifdef {is_same}\n");
    for guard in &site.guards {
        opening += &and(&match guard {
            Guard::Type { expression, ty } => {
                call!("TILEWRIGHT_HAS_TYPE", line, users(expression), users(ty))
            }
            Guard::Restrict(pointer) => call!("TILEWRIGHT_IS_RESTRICT", line, users(pointer)),
            Guard::Holds(condition) => call!("TILEWRIGHT_HOLDS", line, users(condition)),
        });
    }
    if let Some(stretch) = &site.stretch {
        opening += &count_steps(stretch);
    }
    opening + &and(call) + "#endif\n"
}

/// The arrays in which a size or an offset may lie that the site reads, as `dims[1]` or `p->n`.
pub fn need(site: &Site) -> Need {
    let strides = site.addresses.values().flat_map(|address| &address.strides);
    let conditions = site.endings.iter().flat_map(|ending| &ending.condition);
    let steps = site.stretch.iter().map(|stretch| &stretch.goes_on);
    let (layouts, strides): (Vec<_>, Vec<_>) = strides.partition(|text| is_of_layout(text));
    let numbers = site
        .parameters
        .iter()
        .chain(strides)
        .chain(conditions)
        .chain(steps);
    let bases = site.addresses.values().map(|address| &address.base);
    let moved = site.endings.iter().flat_map(|ending| &ending.pointers);
    let addresses = bases.chain(moved.map(|(_, value)| value)).chain(layouts);

    let needs = numbers.map(|text| need_of(text, 0));
    needs
        .chain(addresses.map(|text| need_of(text, 1)))
        .max()
        .unwrap_or_default()
}

/// Whether a stride is the size of a row, or the distance between two addresses.
fn is_of_layout(stride: &str) -> bool {
    stride.contains("sizeof")
}

/// `own_brackets` is the depth of the subscripts that select no value, as those of `&A[0][0]`.
fn need_of(text: &str, own_brackets: usize) -> Need {
    let mut depth = 0;
    let mut deepest = 0;
    for letter in text.chars() {
        depth = depth + usize::from(letter == '[') - usize::from(letter == ']');
        deepest = deepest.max(depth);
    }
    if deepest > own_brackets || text.replace("(*)", "").contains("(*") {
        Need::Integers
    } else if text.contains('.') || text.contains("->") {
        Need::Members
    } else {
        Need::Nothing
    }
}

/// An operand that is always true, and finds how many iterations the region may run.
fn count_steps(stretch: &Stretch) -> String {
    let Stretch {
        counter,
        step,
        goes_on,
    } = stretch;
    let (ahead, steps) = (Stretch::AHEAD, Stretch::STEPS);
    format!(
        "      && __extension__({{ /* The region runs all iterations up to the next host statement. */
           __typeof__({counter}) {ahead} = {counter};
           for (; {goes_on}; {ahead} += {step})
             {steps}++;
           1;
         }})\n"
    )
}

/// The text after the original loops. If the region has run, it leaves the user's counter and
/// pointers as those loops would have.
pub fn closing(site: &Site, number: usize) -> String {
    let lines = endings(site);
    if lines.is_empty() || site.language == Language::Cpp {
        return "\n  }}".to_owned();
    }
    format!(
        "\n  }}\n#ifdef {}\n  else {{ /* What the original loops would have left behind. */\n    {}\n  }}\n#endif\n  }}",
        same_branches_macro(number),
        lines.join("\n    ")
    )
}

/// The lines that run after the generated code.
fn endings(site: &Site) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(Stretch { counter, step, .. }) = &site.stretch {
        lines.push(format!("{counter} += ({} - 1) * {step};", Stretch::STEPS));
    }
    for Ending {
        condition,
        pointers,
        swaps,
    } in &site.endings
    {
        lines.push(match condition {
            Some(condition) => format!("if ({condition}) {{"),
            None => "{".to_owned(),
        });
        let values = pointers
            .iter()
            .map(|(_, value)| format!("(void *)({value})"));
        if !pointers.is_empty() {
            lines.push(format!(
                "  void *const tilewright_last[] = {{{}}};",
                values.format(", ")
            ));
        }
        for (one, other) in swaps {
            lines.push(format!("  tilewright_swap({one}, {other});"));
        }
        for (position, (pointer, _)) in pointers.iter().enumerate() {
            let value = format!("tilewright_last[{position}]");
            lines.push(match site.language {
                Language::C => format!("  {pointer} = {value};"),
                Language::Cpp => format!("  tilewright_set({pointer}, {value});"),
            });
        }
        lines.push("}".to_owned());
    }
    lines
}

fn text_check(check: &TextCheck, is_same: &str, line: usize) -> String {
    match check {
        TextCheck::Directive(directive) => format!("{directive}\n"),
        TextCheck::OtherBranch(reason) => {
            format!("#undef {is_same}\n") + &and(&call!("tilewright_fall_back", line, text(reason)))
        }
        TextCheck::Expansion { written, expanded } => and(&call!(
            "TILEWRIGHT_EXPANDS",
            line,
            text(expanded),
            users(written)
        )),
        TextCheck::Constant { name, value } => {
            let is_equal = users(&format!("({name})")).equals(users(&format!("({value})")));
            and(&call!("TILEWRIGHT_HOLDS", line, is_equal))
        }
    }
}

/// One more operand of the condition, on lines of its own.
fn and(test: &Expr) -> String {
    print::continuation("&& ", test, 3)
}

/// The user's text as an argument of a macro.
fn users(text: &str) -> Expr {
    Expr::Verbatim(text.to_owned())
}
