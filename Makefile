PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Cargo rebuilds only what has changed.
setup: $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"

demo: setup
	$(BIN)/admixk simulate discrete -o demo/three --individuals 300 --loci 2000 -k 3 --overwrite
	$(BIN)/admixk sweep demo/three.bed --samples demo/three.samples.tsv -k 1-6 -o demo/result --overwrite

test: setup
	$(BIN)/pytest
	cargo test --locked

lint: setup
	cargo fmt --all --check
	PYO3_PYTHON=$(CURDIR)/$(BIN)/python cargo clippy --locked --workspace --all-targets -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
