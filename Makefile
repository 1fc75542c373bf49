PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# The tests run on every core, so each worker takes one thread.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile

.PHONY: demo test test-slow check benchmark

demo: $(VENV)/installed
	$(BIN)/neurokoop demo

test: check
	$(PYTEST) --doctest-modules tests src

test-slow: $(VENV)/installed-test
	$(BIN)/pytest -m slow -s -v

check: $(VENV)/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/installed-benchmark
	$(BIN)/python benchmarks/linear.py

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(VENV) --editable .
	touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(VENV) --editable '.[$*]'
	touch $@
