PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# statsforecast holds pandas back, so it and the other peers get an environment of their own.
PEERS := $(VENV)/peers
MACHINE ?= local
FACTOR ?= 1.1
NARROW := not statsforecast and not ctrl_c
# Two test processes, whose idle OpenMP threads must not spin on each other's cores.
PYTEST := OMP_WAIT_POLICY=passive $(BIN)/pytest -q --numprocesses 2 --dist loadfile
SOURCES := pyproject.toml setup.py $(wildcard ext/*)

.PHONY: demo docs test test-slow test-oldest lint peers bench bench-quick bench-compare bench-history sanitize test-installs clean

demo: $(VENV)/.core
	$(BIN)/synthmark compare --kind table --methods trees,bayesnet,copula -o synthmark-report/table
	$(BIN)/synthmark compare --kind series --methods trees,pvsgen,arima -o synthmark-report/series

# The kernels that have vector code run again on the narrower instruction sets.
VECTOR_TESTS := $(patsubst %,tests/kernels/test_%.py,arima arima_regression binseg pairwise pelt simulation spectral stress)
test: $(VENV)/.dev $(PEERS)/.statsforecast
	SYNTHMARK_SIMD=baseline $(PYTEST) $(VECTOR_TESTS) -k "$(NARROW)"
	if grep -qs avx512f /proc/cpuinfo; then SYNTHMARK_SIMD=avx2 $(PYTEST) $(VECTOR_TESTS) -k "$(NARROW)"; fi
	$(PYTEST) -k "not statsforecast" -m "not slow"
	$(PEERS)/bin/python -m pytest -q -k statsforecast

test-slow: $(VENV)/.dev
	$(PYTEST) -m slow

# ONLY=test_files narrows it.
test-oldest:
	PYTHON=$(PYTHON) tests/oldest.sh $(VENV)/oldest -k "$(ONLY)"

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

docs: $(VENV)/.dev
	$(BIN)/mkdocs build

# ONLY=binseg narrows these.
peers: $(PEERS)/.all
	$(PEERS)/bin/python -m pytest -q bench/peers --benchmark-quiet -k "$(ONLY)"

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

# The peers' environment sees the main one's packages behind its own, so nothing is installed or compiled twice.
SITE_PACKAGES := -c "import sysconfig; print(sysconfig.get_path('purelib'))"
$(PEERS)/.statsforecast: $(VENV)/.dev
	$(BIN)/python -m venv $(PEERS)
	echo "import site; site.addsitedir('$$($(BIN)/python $(SITE_PACKAGES))')" > "$$($(PEERS)/bin/python $(SITE_PACKAGES))/main.pth"
	$(PEERS)/bin/python -m pip install -q statsforecast
	touch $@

PEERS_EXTRA := -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['optional-dependencies']['peers'], sep='\n')"
$(PEERS)/.all: $(PEERS)/.statsforecast
	$(BIN)/python $(PEERS_EXTRA) > $(PEERS)/requirements.txt
	$(PEERS)/bin/python -m pip install -q -r $(PEERS)/requirements.txt
	touch $@
