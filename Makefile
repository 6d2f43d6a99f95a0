.PHONY: demo check test test-all build dist wheel experiments prerequisites

# A matrix product in plain C, compiled to MPI and run on 2 ranks beside the original.
demo: build
	BENCH=1 target/release/tilewright run data/kernels/matmul.c --ranks 2

# What to run before a commit. It takes under two minutes once everything is built.
check: prerequisites
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo test --locked --workspace --lib --bins \
		--test architecture --test snapshots --test promises --test help --test panics
	target/debug/tilewright run data/kernels/jacobi_1d.c
	target/debug/tilewright run data/kernels/jacobi_1d.c --ranks 2

# Every test, on every target. One that goes through a whole folder of programs takes a third of them.
test:
	@scripts/prerequisites --tests
	@scripts/install-nvcc
	cargo test --locked --workspace
	scripts/test-python

# The same with all programs of each folder, which takes about half as long again.
test-all:
	TILEWRIGHT_TEST_ALL=1 $(MAKE) test

build: prerequisites
	cargo build --release --locked --package tilewright

# An archive in target/dist with the program, its completions, the manual and the examples.
dist: build
	@scripts/dist

# The Python package in target/wheels, for Python 3.10 and later.
wheel: prerequisites
	python3 -m pip wheel --no-deps --wheel-dir target/wheels .

experiments: prerequisites
	cargo build --release --locked --workspace

prerequisites:
	@scripts/prerequisites
