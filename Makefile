ifeq ($(OS),Windows_NT)
PYTHON ?= python
SCRIPTS := Scripts
else
PYTHON ?= python3
SCRIPTS := bin
endif
BIN := .venv/$(SCRIPTS)

.PHONY: install test book lint benchmark lock lowest

install: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --compile --no-deps --requirement requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

test: install
	$(BIN)/pytest -n 2 -rs

book: install
	$(BIN)/deconbook build

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: install
	$(BIN)/python -m benchmarks

# These two need uv. The lock keeps its pins where it can, and holds every extra but lab.
lock:
	uv pip compile pyproject.toml --universal --python-version 3.14 --extra app --extra dask --extra dev \
		--no-header --no-annotate --quiet --output-file requirements.lock

# Test the lowest versions that pyproject.toml allows.
lowest:
	uv venv --quiet --clear _build/lowest
	uv pip install --quiet --python _build/lowest --resolution lowest-direct --editable ".[app,dask,dev]"
	_build/lowest/$(SCRIPTS)/pytest --ignore tests/test_notebooks.py
