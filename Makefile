PYTHON ?= python3
CORPUS ?= docstrings
FLOORS ?= build/floors
BIN := .venv/bin
# Compiling every module would take most of an install, so each is compiled at its first import.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/pip install -q --no-compile -c constraints.txt

.PHONY: demo docs test test-floors test-install test-slow

demo: .venv/.runtime
	$(BIN)/python examples/demo.py $(CORPUS)

# One thread a worker: the test models are too small to use more.
test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadgroup --cov sk_textgraph -m "not slow"

test-slow: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadgroup -m slow

# The tests, with the oldest release of each dependency that pyproject.toml admits. Those
# releases call what their own, newer, dependencies have since deprecated.
test-floors: $(FLOORS)/.installed
	OMP_NUM_THREADS=1 PYTHONPATH=$(CURDIR) $(FLOORS)/bin/pytest -q -n 2 --dist loadgroup \
		-W ignore::DeprecationWarning

docs: .venv/.dev
	$(BIN)/sphinx-build -q -W --keep-going docs build/docs

test-install:
	PYTHON=$(PYTHON) .ci/install

.venv/.runtime: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) -e .
	touch $@

.venv/.dev: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) -e ".[dev]"
	touch .venv/.runtime $@

$(FLOORS)/.installed: pyproject.toml
	$(PYTHON) -m venv $(FLOORS)
	grep -oE '[a-z-]+(\[[a-z]+\])?>=[0-9.]+' pyproject.toml \
		| sed '/setuptools/d; s/\[.*\]//; s/>=/==/' > $(FLOORS)/floors.txt
	$(FLOORS)/bin/pip install -q --no-compile -c $(FLOORS)/floors.txt -e ".[test]"
	touch $@
