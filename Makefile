# Every target first makes .venv, with the versions of constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Without npm, the tests that need these servers or the VS Code extension are skipped.
MCP_SERVERS := $(if $(shell command -v npm),tests/node_modules/.installed)
EXTENSION_TOOLS := $(if $(shell command -v npm),clients/vscode/node_modules/.installed)

# $(call with,PROGRAMS,WHAT,COMMAND) runs the command, or says what it left out. CI leaves out nothing.
absent = $(strip $(foreach program,$1,$(if $(shell command -v $(program)),,$(program))))
with = $(if $(call absent,$1),@echo "LEFT OUT: $2 (not on PATH: $(call absent,$1))"; \
	test "$$TURNGATE_REQUIRE_EDITORS" != 1,$3)
LUA_TYPES = VIMRUNTIME=$$(nvim --clean --headless -c 'lua io.write(vim.env.VIMRUNTIME)' -c q) \
	lua-language-server --check clients/nvim --checklevel=Warning \
	--logpath $(CURDIR)/.lua_cache/log --metapath $(CURDIR)/.lua_cache/meta

.PHONY: demo test bench lint lint-lua lint-typescript format generate

demo: $(INSTALLED)
	$(BIN)/python examples/demo.py

test: $(INSTALLED) $(MCP_SERVERS) $(EXTENSION_TOOLS)
	$(BIN)/pytest -n 2
	$(call with,nvim,the Neovim tests)
	$(call with,hx,the Helix tests)
	$(call with,code-server chromium npm,the VS Code tests)
	$(call with,tmux,the tests that need a terminal)

bench: $(INSTALLED)
	for script in tests/bench/[a-z]*.py; do echo "$$script"; $(BIN)/python $$script || exit; done

lint: $(INSTALLED) lint-lua lint-typescript
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-lua:
	$(call with,stylua,Lua formatting,cd clients/nvim && stylua --check .)
	$(call with,luacheck,Lua linting,cd clients/nvim && luacheck --quiet .)
	$(call with,lua-language-server nvim,Lua type checking,$(LUA_TYPES))

lint-typescript: $(EXTENSION_TOOLS)
	$(call with,npm,TypeScript checking and linting,cd clients/vscode && npm run --silent check)

generate: $(INSTALLED)
	$(BIN)/turngate schema >protocol/schema.json
	$(BIN)/python protocol/typescript.py <protocol/schema.json >clients/vscode/src/protocol.generated.ts
	$(BIN)/python protocol/reference.py docs/protocol.md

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

clients/vscode/node_modules/.installed: clients/vscode/package.json
	cd clients/vscode && npm install
	touch $@
