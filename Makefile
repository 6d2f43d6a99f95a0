.PHONY: demo test build prerequisites

# A matrix product in plain C, compiled to MPI and run on 2 ranks beside the original.
demo: build
	BENCH=1 target/release/tilewright run data/kernels/matmul.c --ranks 2

test:
	@scripts/prerequisites --tests
	@scripts/install-nvcc
	cargo test --release --locked --workspace

build: prerequisites
	cargo build --release --locked --package tilewright

prerequisites:
	@scripts/prerequisites
