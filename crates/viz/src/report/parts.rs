//! Markup that several views share.

use maud::{Markup, html};

/// A part of the report, or why it is missing.
pub type Part<T> = Result<T, String>;

/// A line of the user's text.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Place {
    /// Its position in the listing, from 1. The listing may have headers pasted into it.
    pub row: usize,
    /// Such as `line 7`, or `line 7 of grid.h`.
    pub name: String,
}

impl Place {
    /// A link to the line in the listing.
    pub(super) fn html(&self) -> Markup {
        html! { a href={ "#view=code&line=" (self.row) } { (self.name) } }
    }
}

pub fn missing(reason: &str) -> Markup {
    html! { pre.missing { (reason) } }
}

/// A table that scrolls sideways in a narrow window.
pub fn table(headings: &[&str], rows: impl Iterator<Item = Markup>) -> Markup {
    html! {
        div.table {
            table {
                thead {
                    tr {
                        @for heading in headings { th { (heading) } }
                    }
                }
                tbody {
                    @for row in rows { (row) }
                }
            }
        }
    }
}

/// Text in which what stands between backticks is code.
pub fn sentence(text: &str) -> Markup {
    html! {
        @for (position, part) in text.split('`').enumerate() {
            @if position % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}
