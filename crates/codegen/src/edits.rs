//! Text that goes around spans of the user's file. The spans nest, as the code in them does.

use std::cmp::Reverse;

use tilewright_model::Span;

pub struct Edit {
    span: Span,
    opening: String,
    closing: String,
    removes: bool,
}

impl Edit {
    pub fn around(span: Span, opening: impl Into<String>, closing: impl Into<String>) -> Edit {
        Edit {
            span,
            opening: opening.into(),
            closing: closing.into(),
            removes: false,
        }
    }

    /// It comes after what closes at the offset, and before what opens there.
    pub fn insertion(offset: usize, text: impl Into<String>) -> Edit {
        Edit::around(Span::from(offset..offset), text, "")
    }

    pub fn removal(span: Span) -> Edit {
        Edit {
            removes: true,
            ..Edit::around(span, "", "")
        }
    }
}

/// What happens at one offset, in this order. Of two edits with one span, the first is the outer.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Closing {
        start: Reverse<usize>,
        edit: Reverse<usize>,
    },
    Insertion {
        edit: usize,
    },
    Opening {
        end: Reverse<usize>,
        edit: usize,
    },
}

pub fn apply(bytes: &[u8], edits: &[Edit]) -> Vec<u8> {
    let mut events = Vec::new();
    for (number, edit) in edits.iter().enumerate() {
        let Span { start, end } = edit.span;
        if start == end {
            events.push((start, Event::Insertion { edit: number }));
            continue;
        }
        events.push((
            start,
            Event::Opening {
                end: Reverse(end),
                edit: number,
            },
        ));
        events.push((
            end,
            Event::Closing {
                start: Reverse(start),
                edit: Reverse(number),
            },
        ));
    }
    events.sort();

    let mut output = Vec::new();
    let mut copied = 0;
    for (offset, event) in events {
        output.extend(&bytes[copied.min(offset)..offset]);
        copied = copied.max(offset);
        match event {
            Event::Closing { edit, .. } => output.extend(edits[edit.0].closing.bytes()),
            Event::Insertion { edit } | Event::Opening { edit, .. } => {
                output.extend(edits[edit].opening.bytes());
                if edits[edit].removes {
                    copied = edits[edit].span.end;
                }
            }
        }
    }
    output.extend(&bytes[copied..]);
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_that_meet_at_one_offset_nest() {
        let edits = [
            Edit::around((0..1).into(), "(", ")"),
            Edit::around((1..2).into(), "[", "]"),
            Edit::around((0..2).into(), "{", "}"),
            Edit::insertion(1, ","),
            Edit::removal((2..3).into()),
        ];
        assert_eq!(apply(b"abcd", &edits), b"{(a),[b]}d");
    }
}
