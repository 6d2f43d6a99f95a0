//! isl's own loops: generated with closures, and printed in isl's layout.
//!
//! This rewrites an access in terms of the generated iterators, and marks the outer loop.
//!
//! ```
//! use tilewright_isl::loops::{Builder, Node, Style};
//! use tilewright_isl::Map;
//!
//! let schedule = "{ S[t, i, j] -> [t, i + t, j] : 0 <= t < 4 and 0 <= i, j < 8 }".parse()?;
//! let access: Map = "{ S[t, i, j] -> bar[t % 2, i + 1, j - 1] }".parse()?;
//! let loops = Builder::new()
//!     .iterators(["t", "x", "y"])
//!     .at_statement(|_, site| Node::user(&site.access(&access)?))
//!     .scan_map(&schedule)?;
//! let text = Style::new()
//!     .for_nodes(|node, out| {
//!         if node.iterator()?.to_c()? == "x" {
//!             out.line("#pragma omp parallel for")?;
//!         }
//!         out.plain_for(node)
//!     })
//!     .user_nodes(|node, out| out.line(&format!("{} = 0;", node.expr()?.to_c()?)))
//!     .print(&loops)?;
//! assert!(text.contains("bar[t % 2][-t + x + 1][y - 1] = 0;"), "{text}");
//! assert_eq!(text.matches("#pragma").count(), 1);
//! # Ok::<(), tilewright_isl::Error>(())
//! ```
//!
//! A closure's `Err` becomes the result of the whole call. Its panic is caught before it reaches
//! isl, and goes on once isl has returned.

mod build;
mod node;
pub(crate) mod options;
mod print;

pub use build::{Builder, Site};
pub use node::{Expr, Kind, Node};
pub use options::Shapes;
pub use print::{Printer, Style};
