//! Pictures of tiles, tile graphs, owners, messages and runs, and the HTML report.
//!
//! Everything here is drawn from plain values: the crate knows neither isl nor how a plan was
//! chosen. A picture is shapes in named groups, so that a style sheet, a script or a test can find
//! what each stands for:
//!
//! ```text
//! <g class="instance moved" data-name="S[1, 2]"><circle .. /></g>
//! ```
//!
//! Each public module turns its values into a `Drawing`. `figure` adds the heading and the legend,
//! and the resulting [`Picture`] writes itself as SVG, PNG, PDF or TikZ.

mod drawing;
mod figure;
mod font;
pub mod graph;
pub mod messages;
pub mod nest;
pub mod owners;
mod page;
mod palette;
mod picture;
pub mod report;
pub mod tiles;
pub mod timeline;
pub mod timings;

pub use figure::Heading;
pub use page::{Canvas, Font, Labels, Page, Palette};
pub use picture::Picture;

/// Why there is no picture.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// What was asked for cannot be drawn, and `hint` says what can.
    #[error("{message}")]
    Refused { message: String, hint: String },
    #[error("the picture could not be rendered: {0}")]
    Rendering(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    fn refused(message: impl Into<String>, hint: impl Into<String>) -> Error {
        Error::Refused {
            message: message.into(),
            hint: hint.into(),
        }
    }

    fn rendering(cause: impl std::fmt::Display) -> Error {
        Error::Rendering(cause.to_string())
    }
}

/// Who holds an element or runs an instance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rank {
    One(usize),
    Several,
}

impl Rank {
    /// The holder of what both hold.
    pub fn and(self, other: Rank) -> Rank {
        if self == other { self } else { Rank::Several }
    }
}

impl std::fmt::Display for Rank {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Rank::One(rank) => write!(out, "{rank}"),
            Rank::Several => write!(out, "several"),
        }
    }
}

/// `1 tile`, `12,000 tiles`.
pub fn counted(count: usize, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(count as u64),
        if count == 1 { "" } else { "s" }
    )
}

/// The number with commas between its thousands.
pub fn grouped(number: u64) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", grouped(number / 1000), number % 1000)
    }
}
