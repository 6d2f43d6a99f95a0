//! The report in headless Chromium, under a real pointer and keyboard, in a wide and a narrow window.

mod browser;
#[path = "../common/mod.rs"]
mod common;
mod ranks;
#[path = "../plots/spy.rs"]
mod spy;
mod texts;
mod tiles;

const SWEEP: &str = "void sweep(int steps, int n, double A[n]) {
#pragma scop
  for (int t = 0; t < steps; t++)
    for (int i = 1; i < n - 1; i++)
      A[i] = A[i - 1] + A[i + 1];
#pragma endscop
}
";
