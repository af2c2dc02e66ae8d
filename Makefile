# Each target sets up what it needs in $(VENV), from Python 3.11+, make and a C compiler.
PYTHON ?= python3
VENV ?= .venv
PYTEST_ARGS ?=

# A process per core, whose libraries would otherwise each start a thread per core.
IN_PARALLEL := PYTEST_ADDOPTS="--numprocesses auto --maxprocesses 4" OMP_NUM_THREADS=1
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
# Folders are listed too, so that removing a file rebuilds.
SOURCES := pyproject.toml meson.build meson.options \
	$(shell find src -name __pycache__ -prune -o -print)

.PHONY: demo test lint sanitize clang aarch64 clean

demo: $(VENV)/package $(VENV)/extra-plot
	$(BIN)/python examples/quickstart.py docs/importance.png report.html

test: $(VENV)/package $(VENV)/extra-test
	$(IN_PARALLEL) $(BIN)/python -m pytest $(PYTEST_ARGS)

lint: $(VENV)/package $(VENV)/extra-test $(VENV)/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $(shell find src/_core -type f)
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml featimp._core

sanitize: $(VENV)/extra-test
	$(IN_PARALLEL) bash .ci/sanitize $(BIN)/python $(PYTEST_ARGS)

clang aarch64: $(VENV)/package $(VENV)/extra-test
	$(IN_PARALLEL) bash .ci/other-builds $(BIN)/python $@ $(PYTEST_ARGS)

clean:
	rm -rf $(VENV) build dist

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("featimp needs Python 3.11+: set PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/package: $(SOURCES) | $(VENV)/pyvenv.cfg
	@echo "Compiling featimp, which takes a minute or two"
	rm -rf $(VENV)/wheel
	$(PIP) wheel --no-deps --wheel-dir $(VENV)/wheel .
	$(PIP) install --no-deps --force-reinstall $(VENV)/wheel/*.whl
	touch $@

$(VENV)/extra-%: pyproject.toml | $(VENV)/package
	$(PIP) install "$$(echo $(VENV)/wheel/*.whl)[$*]"
	touch $@
