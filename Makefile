PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LONGEST_FILE := 1000
COMPILED_TESTS := engine pipeline/test_cache.py pipeline/test_cluster.py frontends/test_rust_gold.py \
	frontends/test_binary.py confirm/test_confirm.py
PORTABLE_TESTS := pipeline/test_narrowing.py cli/test_smoke.py::test_each_language pipeline/test_config.py \
	pipeline/test_workers.py::test_deeply_nested_code_is_analysed \
	pipeline/test_workers.py::test_units_that_crash_or_hang_are_named_and_the_rest_finishes

export PATH := $(PATH):$(CURDIR)/build/tools/bin

.PHONY: demo demo-confirm tools test test-compiled test-portable test-lowest lint

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/.developing: $(VENV)/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(VENV)/.installed
	$(BIN)/fold scan examples/inventory

# One finding, from the report to a reproducer. That fails, as it should.
demo-confirm: $(VENV)/.installed
	rm -rf build/demo && mkdir -p build/demo
	$(BIN)/fold scan examples/inventory --detectors uaf --format json --output build/demo/scan.json
	$(BIN)/fold fuzz prep build/demo/scan.json --out-dir build/demo
	$(BIN)/fold fuzz run build/demo --seconds 60
	sh build/demo/*/reproducer/reproduce.sh 2>&1 | grep -A 3 'ERROR: AddressSanitizer'

tools:
	bash .ci/install-tools

test: tools $(VENV)/.developing
	$(BIN)/pytest --numprocesses auto

# The wheel as users get it, on the tests that reach its compiled packages.
test-compiled: $(VENV)/.developing
	rm -rf build/compiled
	FOLD_COMPILE=1 $(BIN)/pip install --quiet --no-deps --target build/compiled .
	export PYTHONPATH=$(CURDIR)/build/compiled \
		&& $(BIN)/python -c 'from fold.model.version import is_compiled; assert is_compiled()' \
		&& $(BIN)/pytest --numprocesses auto $(COMPILED_TESTS:%=tests/%)

# The core, with the calls that Windows lacks taken away. Workers are spawned, as on macOS too.
test-portable: $(VENV)/.developing
	PYTHONPATH=$(CURDIR)/tests/other_systems FOLD_TEST_PLATFORM=win32 \
		$(BIN)/pytest $(PORTABLE_TESTS:%=tests/%)

# Every lane, on the lowest version of each dependency that pyproject.toml allows.
test-lowest:
	$(PYTHON) -m venv --clear build/lowest
	sed -n '/^dependencies/,/^cluster/p' pyproject.toml | grep -v ^cluster \
		| grep -oE '[a-z0-9-]+>=[0-9.]+' | sed 's/>=/==/' > build/lowest/versions.txt
	FOLD_COMPILE=0 build/lowest/bin/pip install --quiet --constraint build/lowest/versions.txt \
		--editable '.[binary]' pytest
	build/lowest/bin/pytest tests/cli/test_smoke.py

lint: $(VENV)/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/mypy --strict --platform darwin --cache-dir .mypy_cache/darwin src
	$(BIN)/mypy --strict --platform win32 --cache-dir .mypy_cache/win32 src
	$(BIN)/lint-imports
	find src -name '*.py' -exec wc -l {} + | awk '$$2 != "total" && $$1 > $(LONGEST_FILE) \
		{ print $$2 " has " $$1 " lines"; long = 1 } END { exit long }'
