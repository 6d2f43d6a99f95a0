//! What the generated program really runs in each call of a tile, and on which rank.

#![allow(dead_code)]

use std::collections::BTreeSet;
use std::path::Path;

use itertools::Itertools;
use tilewright_judge::programs::{build, execute, mpirun};

use crate::common::{Scratch, scratch, succeed, text};

/// A Jacobi sweep whose statements tell `spy.c` their instances, and leave their rank in `U`.
const PROGRAM: &str = r#"#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void kernel(int steps, int n, double U[n], double V[n])
{
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      V[i] = 0 * (U[i - 1] + U[i] + U[i + 1]) + cbrt(1e5 * t + i);
    for (int i = 1; i < n - 1; i++)
      U[i] = 0 * (V[i - 1] + V[i] + V[i + 1]) + cbrt(1e10 + 1e5 * t + i);
  }
#pragma endscop
}

int main(int count, char **arguments)
{
  int steps = atoi(arguments[1]), n = atoi(arguments[2]);
  double *U = calloc(n, sizeof *U), *V = calloc(n, sizeof *V);
  kernel(steps, n, U, V);
  for (int i = 1; i < n - 1; i++)
    printf("%d\n", (int)U[i]);
  return 0;
}
"#;

/// A plan, and the sizes at which it is drawn and run.
pub struct Case {
    pub options: &'static str,
    pub ranks: usize,
    pub steps: usize,
    pub n: usize,
    /// The first time step that is drawn and compared.
    pub first_step: usize,
    /// What `explain` must say, if the case is the one that it is meant to be.
    pub reason: &'static str,
}

pub const DIAMONDS: Case = Case {
    options: "--tiling diamond --tile-size 6",
    ranks: 1,
    steps: 9,
    n: 30,
    first_step: 0,
    reason: "diamonds of 6 x 6",
};
pub const CLOSURE: Case = Case {
    options: "--tiling closure --tile-size 3,8",
    ranks: 1,
    steps: 7,
    n: 30,
    first_step: 0,
    reason: "corrected by",
};
/// The overlaps shrink to nothing in step 255, and start anew in the next.
pub const DEEP_HALOS: Case = Case {
    options: "--ranks 3 --param n=2000 --param steps=10000 --tile-size 16",
    ranks: 3,
    steps: 258,
    n: 90,
    first_step: 244,
    reason: "deep halos once in 256 steps",
};

/// A rank, and the names of the instances that it runs in one tile.
pub type Tile = (usize, BTreeSet<String>);

pub struct Run {
    /// The tiles of each rank, in the order in which it ran them.
    pub tiles: Vec<Tile>,
    /// For `U[1]`, `U[2]` and so on, the rank whose value was kept.
    pub owners: Vec<usize>,
}

pub fn program() -> Scratch {
    scratch("spied.c", PROGRAM)
}

impl Case {
    /// The options of a picture of this case.
    pub fn drawn(&self) -> String {
        format!("{} --at steps={},n={}", self.options, self.steps, self.n)
    }

    /// The same for a picture of its tiles.
    pub fn drawn_in_window(&self) -> String {
        format!(
            "{} --window t={}..{}",
            self.drawn(),
            self.first_step,
            self.steps - 1
        )
    }

    pub fn run(&self, source: &Path) -> Run {
        let explained = succeed(&format!("explain {}", self.options), source);
        assert!(explained.contains(self.reason), "{explained}");
        let code = scratch(
            "out.c",
            succeed(&format!("compile {}", self.options), source),
        );
        let folder = code.folder.path();
        let spy = folder.join("spy.c");
        std::fs::write(&spy, include_str!("spy.c")).unwrap();
        let compiler = [
            "mpicc",
            "-fopenmp",
            "-fno-builtin",
            "-finstrument-functions",
            "-DTILEWRIGHT_STRICT",
        ];
        let binary = build(
            &compiler,
            &code.path,
            folder,
            &[spy.to_str().unwrap()],
            folder,
        )
        .unwrap();
        let mut command = mpirun(self.ranks, &binary);
        command
            .args([self.steps, self.n].map(|size| size.to_string()))
            .current_dir(folder);
        let printed = text(&execute(&mut command).unwrap().stdout);

        let mut tiles = Vec::new();
        for rank in 0..self.ranks {
            let notes = std::fs::read_to_string(folder.join(format!("ran.{rank}"))).unwrap();
            let notes = notes.lines().map(|line| line.split_once(' ').unwrap());
            let notes = notes.map(|(call, code)| (call, instance(code)));
            let notes = notes.filter(|(_, [_, t, _])| *t >= self.first_step);
            for (_, call) in &notes.chunk_by(|(call, _)| *call) {
                let names = call.map(|(_, [statement, t, i])| format!("S{statement}[{t}, {i}]"));
                tiles.push((rank, names.collect()));
            }
        }
        Run {
            tiles,
            owners: printed.lines().map(|line| line.parse().unwrap()).collect(),
        }
    }
}

/// The statement's number, `t` and `i`.
fn instance(code: &str) -> [usize; 3] {
    let code: usize = code.parse().unwrap();
    [
        code / 10_000_000_000,
        code / 100_000 % 100_000,
        code % 100_000,
    ]
}
