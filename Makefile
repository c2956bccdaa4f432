PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := pyproject.toml setup.py $(wildcard ext/*)

.PHONY: demo test lint peers bench clean

demo: $(VENV)/.core
	$(BIN)/synthmark compare --kind table -o synthmark-report/table
	$(BIN)/synthmark compare --kind series --time-limit 2 -o synthmark-report/series

# The kernels run again on the narrower instruction sets.
test: $(VENV)/.dev
	SYNTHMARK_SIMD=baseline $(BIN)/pytest -q tests/kernels -k "not statsforecast"
	SYNTHMARK_SIMD=avx2 $(BIN)/pytest -q tests/kernels -k "not statsforecast"
	$(BIN)/pytest -q

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ONLY=binseg narrows these two.
peers: $(VENV)/.peers
	$(BIN)/pytest -q bench/peers --benchmark-quiet -k "$(ONLY)"

bench: $(VENV)/.dev
	$(BIN)/asv machine --yes > /dev/null
	$(BIN)/asv run --python=same --show-stderr --bench "$(ONLY)" $(ASV_FLAGS)

clean:
	rm -rf $(VENV) build .asv src/*.egg-info src/synthmark/kernels/_ext/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.dev: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[dev]"
	touch $(VENV)/.core $@

$(VENV)/.peers: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[dev,peers]"
	touch $(VENV)/.core $(VENV)/.dev $@
