//! What the pictures show, read back from their files.

#[path = "../common/mod.rs"]
mod common;
mod compiled;
mod files;
mod original;
mod paper;
mod ranks;
mod reading;
mod spy;
mod timeline;
