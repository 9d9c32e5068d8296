PYTHON ?= python3
ifneq ($(OS),Windows_NT)
# If the version in .python-version is not installed, pyenv takes its newest Python 3, not the system's.
export PYENV_VERSION ?= $(shell cat .python-version):3
endif
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadgroup
DATA ?= demo
OUT ?= _build

.PHONY: book test test-slow lab bench

book: with-lab
	$(BIN)/gpc-nb build --data "$(DATA)" --out "$(OUT)" $(ARGS)

test: with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy
	$(PYTEST)

test-slow: with-test
	$(PYTEST) -m slow

lab: with-lab
	$(BIN)/jupyter lab notebooks

bench: with-bench
	$(BIN)/python -m benchmarks $(ARGS)

with-%:
	$(PYTHON) install.py $*
