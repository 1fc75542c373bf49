PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PEERS := .venv-dlkoopman
TORCH := torch==2.13.0
# The tests run on every core, so each worker takes one thread.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile

.PHONY: demo test test-slow check benchmark benchmark-networks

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

benchmark: $(VENV)/installed-benchmark .venv-datafold/installed
	$(BIN)/python benchmarks/linear.py
	$(BIN)/python benchmarks/operators.py .venv-datafold/bin/python

benchmark-networks: $(VENV)/installed $(PEERS)/installed
	$(BIN)/python benchmarks/networks.py steps $(PEERS)/bin/python
	$(BIN)/python benchmarks/networks.py errors $(PEERS)/bin/python

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(VENV) --editable .
	touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(VENV) --editable '.[$*]'
	touch $@

# datafold and dlkoopman need NumPy 1, so they live apart.
.venv-datafold/installed:
	$(PYTHON) -m venv .venv-datafold
	.venv-datafold/bin/pip install --quiet datafold
	touch $@

$(PEERS)/installed: | $(BIN)/uv
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet $(TORCH) dlkoopman
	$(BIN)/pip install --quiet $(TORCH)
	touch $@
