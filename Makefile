.PHONY: demo test build dist experiments prerequisites

# A matrix product in plain C, compiled to MPI and run on 2 ranks beside the original.
demo: build
	BENCH=1 target/release/tilewright run data/kernels/matmul.c --ranks 2

test:
	@scripts/prerequisites --tests
	@scripts/install-nvcc
	cargo test --locked --workspace

build: prerequisites
	cargo build --release --locked --package tilewright

# An archive in target/dist with the program, its completions, the manual and the examples.
dist: build
	@scripts/dist

experiments: prerequisites
	cargo build --release --locked --workspace

prerequisites:
	@scripts/prerequisites
