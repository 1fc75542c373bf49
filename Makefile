PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
OLDEST := .venv-oldest
PEERS := .venv-dlkoopman
TORCH := torch==2.13.0
# The tests run on every core, so each worker takes one thread.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile

.PHONY: demo docs test test-slow test-oldest check benchmark benchmark-scale benchmark-networks

demo: $(VENV)/installed
	$(BIN)/neurokoop demo

test: check docs
	$(PYTEST) --doctest-modules tests src

# From nothing, so that the examples run again and no warning is hidden by a cache.
docs: $(VENV)/installed-docs
	rm -rf docs/_build docs/gallery
	OPENBLAS_NUM_THREADS=1 $(BIN)/sphinx-build --quiet --fail-on-warning docs docs/_build

test-slow: $(VENV)/installed-test
	$(BIN)/pytest -m slow -s -v

# Each dependency at its lower bound. The test tools have none, so they come second, around the pins.
test-oldest: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip install --quiet --python $(OLDEST) --resolution lowest-direct --editable '.[cluster,nwb]'
	$(BIN)/uv pip freeze --quiet --python $(OLDEST) --exclude-editable > $(OLDEST)/pins.txt
	$(BIN)/uv pip install --quiet --python $(OLDEST) --constraint $(OLDEST)/pins.txt --editable '.[test]'
	$(subst $(BIN),$(OLDEST)/bin,$(PYTEST)) --doctest-modules tests src

check: $(VENV)/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/installed-benchmark .venv-datafold/installed
	$(BIN)/python benchmarks/run.py

benchmark-scale: $(VENV)/installed
	$(BIN)/python benchmarks/scale.py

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
