PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
MACHINE ?= local
FACTOR ?= 1.1
NARROW := not statsforecast and not ctrl_c
SOURCES := pyproject.toml setup.py $(wildcard ext/*)

.PHONY: demo test lint peers bench bench-quick bench-compare bench-history sanitize test-installs clean

demo: $(VENV)/.core
	$(BIN)/synthmark compare --kind table --time-limit 0.5 -o synthmark-report/table
	$(BIN)/synthmark compare --kind series --time-limit 0.5 -o synthmark-report/series

# The kernels run again on the narrower instruction sets.
test: $(VENV)/.dev
	SYNTHMARK_SIMD=baseline $(BIN)/pytest -q tests/kernels -k "$(NARROW)"
	SYNTHMARK_SIMD=avx2 $(BIN)/pytest -q tests/kernels -k "$(NARROW)"
	$(BIN)/pytest -q

# A build of its own, under AddressSanitizer and UBSan. It needs GCC.
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-wrapv -g
sanitize: $(VENV)/.dev
	CFLAGS="$(SANITIZERS)" LDFLAGS="$(SANITIZERS)" $(BIN)/python setup.py -q build --build-lib build/sanitized --build-temp build/sanitized-objects
	for simd in baseline avx2 ""; do \
		SYNTHMARK_SIMD=$$simd PYTHONPATH=$(CURDIR)/build/sanitized PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0 \
		LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
		$(BIN)/pytest -q --capture=sys tests/kernels tests/generators/test_trees.py -k "$(NARROW) and not real" || exit 1; \
	done

test-installs:
	tests/installs.sh

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ONLY=binseg narrows these.
peers: $(VENV)/.peers
	$(BIN)/pytest -q bench/peers --benchmark-quiet -k "$(ONLY)"

bench: $(VENV)/.dev
	$(BIN)/asv machine --yes --machine $(MACHINE) > /dev/null
	$(BIN)/asv run --python=same --machine $(MACHINE) --show-stderr --bench "$(ONLY)" $(ASV_FLAGS)

# Each kernel's time, the accuracy of the quick methods, and the cold starts, once.
bench-quick:
	$(MAKE) bench ASV_FLAGS=--quick ONLY='^kernels.*(time_|track_)|timeraw_|track_detector_auc.*(trees|pvsgen|tvae)|PvsGen|Dsn.track'

bench-compare: $(VENV)/.dev
	$(BIN)/python bench/track.py compare --machine $(MACHINE) --only "$(ONLY)" --base "$(BASE)" --head "$(COMMIT)" --factor $(FACTOR)

bench-history: $(VENV)/.dev
	$(BIN)/python bench/track.py history --machine $(MACHINE) --only "$(ONLY)" --range "$(RANGE)"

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
