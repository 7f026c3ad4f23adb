# Each target sets up what it needs in .venv, at the versions pinned in requirements/.
PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALL := $(BIN)/python -m pip install --quiet

.PHONY: demo test lint bounds benchmark docs pins

demo: .venv/product
	$(BIN)/echotrack demo -o out/demo

test: .venv/dev
	$(BIN)/pytest --numprocesses auto --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Numba's cache does not record the bounds setting, so these kernels get a cache of their own.
bounds: .venv/dev
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=.venv/bounds-cache $(BIN)/pytest --numprocesses auto --dist loadfile \
		tests/detection tests/estimation tests/tracking tests/radar

benchmark: .venv/peers
	$(BIN)/python -m benchmarks $(ONLY)

docs: .venv/dev
	$(BIN)/python docs/reference.py

# Needs uv.
pins:
	uv pip compile --universal --python-version 3.11 --no-header --no-annotate --quiet \
		pyproject.toml --all-extras --group dev --output-file requirements/dev.txt
	uv pip compile --universal --python-version 3.11 --no-header --no-annotate --quiet \
		--group peers --constraint requirements/dev.txt --output-file requirements/peers.txt

.venv/product: pyproject.toml requirements/dev.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable . --constraint requirements/dev.txt
	touch $@

.venv/dev .venv/peers: .venv/%: requirements/%.txt .venv/product
	$(INSTALL) --requirement $<
	touch $@

.venv/peers: .venv/dev
