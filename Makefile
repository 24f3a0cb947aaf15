PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
JS_READY := js/node_modules/.ready

.PHONY: demo demo-eval test test-full test-windows lint lint-js format docs bench system-packages bytecode

demo: $(READY)
	$(BIN)/mcprig inspect -- $(BIN)/python examples/notes_server.py
	$(BIN)/mcprig check -- $(BIN)/python examples/notes_server.py
	PATH="$(abspath $(BIN)):$$PATH" mcprig run examples/notes.rig.yaml

demo-eval: $(READY)
	PATH="$(abspath $(BIN)):$$PATH" python scripts/local_model.py mcprig run examples/office.evals.yaml --tag demo --runs 2 --concurrency 1

test: lint system-packages bytecode
	$(BIN)/pytest -n auto -m "not slow"

test-full: lint system-packages bytecode
	$(BIN)/pytest -n auto
	$(MAKE) test-windows

test-windows: bytecode
	$(BIN)/python -m tests.wine_downloads
	scripts/wine.sh --online python -m pytest -n auto -m "not slow" -rs @tests/core_tests.txt

lint: lint-js $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	for system in linux darwin win32; do $(BIN)/mypy --platform $$system --cache-dir .mypy_cache/$$system || exit; done
	$(BIN)/lint-imports

lint-js: system-packages
	@if command -v npm >/dev/null || [ "$$CI" = true ]; then $(MAKE) -s $(JS_READY) && npm --prefix js run -s lint; \
	else echo "The TypeScript is not checked: there is no npm."; fi

format: $(READY) $(JS_READY)
	npm --prefix js run -s format
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

docs: $(READY)
	$(BIN)/python scripts/write_rule_table.py
	$(BIN)/python -m tests.contract.surface

bench: $(READY)
	$(BIN)/python benchmarks/startup.py
	$(BIN)/python benchmarks/throughput.py
	$(BIN)/python benchmarks/gate.py
	$(BIN)/python benchmarks/ready_package.py
	$(BIN)/python benchmarks/ready_directories.py
	$(BIN)/python benchmarks/load.py
	$(BIN)/python benchmarks/upstream.py
	$(BIN)/python benchmarks/python_api.py
	$(BIN)/python benchmarks/javascript.py
	$(BIN)/python benchmarks/evals.py
	$(BIN)/python benchmarks/workspaces.py
	$(BIN)/python benchmarks/edit_loop.py
	$(BIN)/python benchmarks/agents.py
	$(BIN)/python benchmarks/apps.py
	$(BIN)/python benchmarks/pages.py
	$(BIN)/python benchmarks/fleet.py

# Under PYTHONDONTWRITEBYTECODE, each of thousands of processes would compile the source anew.
bytecode: $(READY)
	$(BIN)/python -m compileall -q src tests/servers

system-packages:
	@sh scripts/system_packages.sh

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "mcprig needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable ".[dev]"
	touch $@

$(JS_READY): js/package.json
	cd js && npm install --silent --ignore-scripts --no-audit --no-fund
	touch $@
