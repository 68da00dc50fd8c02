PYTHON ?= python3
VENV ?= .venv
CORE_VENV ?= $(VENV)-core
ACCEPTANCE ?= ../shared/acceptance
PYTEST_ARGS ?= --numprocesses auto

BIN := $(VENV)/bin
CORE_BIN := $(CORE_VENV)/bin
CORE_CLI := --cli "'$(abspath $(CORE_BIN))/lakewright'"

.DEFAULT_GOAL := help
.PHONY: help demo test lint format acceptance constraints clean

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "  make %-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)
	@printf '\nEach sets up what it needs. Choose with PYTHON=%s and VENV=%s.\n' '$(PYTHON)' '$(VENV)'

demo: $(CORE_VENV)/.installed ## Make a lake of messy files in demo-lake/, convert it and query it
	$(CORE_BIN)/lakewright demo demo-lake

test: $(VENV)/.installed ## Run the tests
	$(BIN)/pytest $(PYTEST_ARGS)

lint: $(VENV)/.installed ## Check style, formatting, types and the layers of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.installed ## Sort imports and format the code
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

# On the core install: it is what users get, and pyarrow starts more slowly beside pandas.
acceptance: $(CORE_VENV)/.installed ## Run the acceptance checks kept in ACCEPTANCE
	$(CORE_BIN)/python $(ACCEPTANCE)/check.py delimited documents over_time $(CORE_CLI)
	bash .ci/real-files $(CORE_BIN)/python $(ACCEPTANCE)/real.py $(CORE_CLI)
	$(CORE_BIN)/python $(ACCEPTANCE)/pollock.py $(CORE_CLI)

constraints: ## Bring constraints.txt in line with pyproject.toml (needs uv)
	uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-annotate --custom-compile-command 'make constraints' --output-file constraints.txt

clean: ## Remove the environments, the caches and demo-lake/
	rm -rf $(VENV) $(CORE_VENV) demo-lake build dist .hypothesis .*_cache
	find src tests -name __pycache__ -prune -exec rm -rf {} +

$(VENV)/.installed: EXTRAS := [dev]
$(VENV)/.installed $(CORE_VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo 'Lakewright needs Python 3.11 or later. Name one, as in PYTHON=python3.13.' >&2; exit 1; }
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check \
		--constraint constraints.txt --editable '.$(EXTRAS)'
	@touch $@
