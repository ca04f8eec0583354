PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

NODE_CLIENTS := $(if $(shell command -v npm),tests/server/clients/node_modules)

.PHONY: demo test test-all lint lock

demo: .venv/installed
	$(BIN)/memengine demo

test: .venv/installed-dev
	$(PYTEST) -m "not slow"

test-all: test $(NODE_CLIENTS)
	$(PYTEST) -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Write the versions now in .venv to constraints.txt. Local build tags (+cpu) and CUDA's own packages
# differ between machines, and are left out.
lock: .venv/installed-dev
	$(BIN)/python -m pip freeze --exclude-editable | grep -viE '^(nvidia|cuda|triton)' | sed 's/+.*//' > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "memengine needs Python 3.11 or newer. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, which takes a few minutes."
	$(INSTALL) --editable '.[serve,documents]'
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/installed

tests/server/clients/node_modules: tests/server/clients/package-lock.json
	npm ci --silent --no-audit --no-fund --prefix $(@D)
	touch $@
