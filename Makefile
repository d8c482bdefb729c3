# Each target first installs what it lacks; see scripts/install-packages.
MAKEFLAGS += --no-print-directory
BUILD ?= build
CMAKE_FLAGS ?=
PYTHON = .venv/bin/python
JOBS = $(shell getconf _NPROCESSORS_ONLN)

.PHONY: all demo test bench lint format programs clean

all:
	@scripts/install-packages build
	@cmake -S . -B $(BUILD) --log-level=WARNING $(CMAKE_FLAGS)
	@cmake --build $(BUILD) --parallel $(JOBS) --target mtable

demo: all .venv/examples
	$(PYTHON) examples/demo.py --program $(BUILD)/mtable
	$(PYTHON) examples/hybrid.py --program $(BUILD)/mtable

test: programs .venv/tests
	@scripts/install-stores || true
	@scripts/install-clients
	cd $(BUILD) && ctest --output-on-failure --parallel $(JOBS)
	MTABLE_BUILD=$(BUILD) $(PYTHON) -m pytest -q -n $(JOBS) --maxprocesses 4 --dist loadfile $(PYTEST_FLAGS)

bench: programs .venv/bench
	@scripts/install-packages bench
	@scripts/install-stores || true
	GLIBC_TUNABLES=glibc.malloc.hugetlb=1 PYTHONPATH=tests $(PYTHON) bench/run.py --build $(BUILD) $(BENCH)

C_FILES = $(shell find include src tests bench -name '*.[ch]')

lint: programs .venv/lint
	@scripts/install-packages lint
	$(PYTHON) scripts/check_layers.py
	.venv/bin/clang-format --dry-run --Werror $(C_FILES)
	printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -n 8 -P $(JOBS) clang-tidy -p $(BUILD) --quiet
	.venv/bin/ruff format --check .
	.venv/bin/ruff check .
	.venv/bin/mypy

format: .venv/lint
	.venv/bin/clang-format -i $(C_FILES)
	.venv/bin/ruff check --select I --fix .
	.venv/bin/ruff format .

# The program, the unit tests, and the tools that tests and benchmarks run.
programs:
	@scripts/install-packages build test
	@cmake -S . -B $(BUILD) --log-level=WARNING -DMT_TESTS=ON $(CMAKE_FLAGS)
	@cmake --build $(BUILD) --parallel $(JOBS)

.PRECIOUS: .venv/%
.venv/%: requirements/%.txt $(wildcard requirements/*.txt)
	@scripts/install-packages python
	@test -x .venv/bin/pip || python3 -m venv .venv
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@

clean:
	rm -rf build build-*
