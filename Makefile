PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
# One thread a worker: the tests' networks are tiny.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

.PHONY: demo install test test-all lint man

demo: $(INSTALLED)
	$(BIN)/meteocli demo

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[all,dev]"
	touch $@

test: $(INSTALLED)
	$(PYTEST) -m "not external"

# Long. Needs GDAL, CDO, Chromium and man, and downloads Chronos's weights; see docs/development.md.
test-all: $(INSTALLED)
	$(PYTEST) -m external

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

man: $(INSTALLED)
	$(BIN)/python man/generate.py
