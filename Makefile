# Each target makes the environment that it needs, in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
SUITE ?= calibrate

.PHONY: demo test lint benchmark benchmark-check
.PRECIOUS: $(VENV)/installed-%

demo: $(VENV)/installed-demo
	$(BIN)/python examples/hare_and_lynx.py

test: $(VENV)/installed-test
	$(BIN)/python -m pytest -q -n auto

lint: $(VENV)/installed-lint $(VENV)/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/installed-benchmarks
	$(BIN)/python -m benchmarks $(SUITE) $(ARGS)

benchmark-check: $(VENV)/installed-benchmarks
	$(BIN)/python -m benchmarks check $(SUITES) $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
