# Every target first makes .venv, with the versions of constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Without npm, the tests that need these servers are skipped.
MCP_SERVERS := $(if $(shell command -v npm),tests/node_modules/.installed)

.PHONY: demo test bench lint format

demo: $(INSTALLED)
	$(BIN)/python examples/demo.py

test: $(INSTALLED) $(MCP_SERVERS)
	$(BIN)/pytest -n 2

bench: $(INSTALLED)
	for script in tests/bench/[a-z]*.py; do echo "$$script"; $(BIN)/python $$script || exit; done

lint: $(INSTALLED)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@

tests/node_modules/.installed: tests/package.json
	cd tests && npm install --no-package-lock --ignore-scripts --no-audit --no-fund
	touch $@
