//! C: its text, and the places in a user's file.

mod host;
mod print;

pub use host::{Address, ClosedLoop, Guard, Host, Site, TextCheck};
pub use print::ToC;
