PYTHON ?= python3
VENV ?= .venv
CORE_VENV ?= $(VENV)-core
ACCEPTANCE ?= ../shared/acceptance
PYTEST_ARGS ?= --numprocesses auto
DIST ?= dist
ARCH ?= x86_64
NATIVE_ARCH := $(subst arm64,aarch64,$(shell uname -m))
GLUE_IMAGE ?= amazon/aws-glue-libs:5.1.0
GLUE ?= 5.1
LAKE ?= demo-lake
ENV ?= dev
TRINO := .tools/trino

BIN := $(VENV)/bin
CORE_BIN := $(CORE_VENV)/bin
INFRA_VENV := $(VENV)-infra
FULL_CLI := --cli "'$(abspath $(BIN))/lakewright'"
CORE_CLI := --cli "'$(abspath $(CORE_BIN))/lakewright'"
BUNDLE := $(CORE_BIN)/python glue/bundle.py --output $(DIST)
unexport PYTHONDONTWRITEBYTECODE
export JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION := 20
CDK = CDK_DISABLE_CLI_TELEMETRY=true infra/node_modules/.bin/cdk --app '$(INFRA_VENV)/bin/python -m infra.app $(ENV) $(DIST)' \
	--no-notices --no-version-reporting
IN_GLUE := bash glue/docker $(GLUE_IMAGE) $(DIST)/lakewright-glue5.1-$(NATIVE_ARCH).gluewheels.zip

.DEFAULT_GOAL := help
.PHONY: help demo test lint format acceptance acceptance-spark bench bench-keys bench-gates bench-s3 constraints clean
.PHONY: glue-bundle glue-local glue-test like-glue image-bundle
.PHONY: synth diff bootstrap deploy trigger smoke destroy artifacts trino

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-17s %s\n", $$1, $$2}' $(MAKEFILE_LIST)
	@printf '\nEach sets up what it needs. Choose with PYTHON=%s and VENV=%s.\n' '$(PYTHON)' '$(VENV)'

demo: $(CORE_VENV)/.installed ## Make a lake of messy files in demo-lake/, convert it and query it
	$(CORE_BIN)/lakewright demo demo-lake

test: $(VENV)/.installed $(if $(shell command -v npm),tests/node_modules) ## Run the tests, and name those skipped
	$(BIN)/pytest $(PYTEST_ARGS)

# Solving for it finds nothing to install, so its one package is named outright.
trino: ## Install Trino for the tests (needs micromamba)
	test -d $(TRINO) || micromamba create --quiet --yes --prefix '$(abspath $(TRINO))' "$$( \
		micromamba search --override-channels --channel conda-forge trino-server=434 | awk '$$1 == "URL" {print $$2}')"

lint: $(VENV)/.installed ## Check style, formatting, types and the layers of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.installed ## Sort imports and format the code
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

# On the core install, which is what users get, but for the cases that need the quality extra.
acceptance: $(CORE_VENV)/.installed $(VENV)/.installed ## Run the acceptance checks kept in ACCEPTANCE
	$(CORE_BIN)/python $(ACCEPTANCE)/check.py delimited documents reading $(CORE_CLI)
	$(BIN)/python $(ACCEPTANCE)/check.py over_time records models $(FULL_CLI)
	$(CORE_BIN)/python $(ACCEPTANCE)/files.py $(CORE_CLI)
	$(CORE_BIN)/python $(ACCEPTANCE)/real.py $(CORE_CLI)
	$(CORE_BIN)/python $(ACCEPTANCE)/pollock.py $(CORE_CLI)

# Each run starts a JVM, so the whole of check.py takes too long for every change.
SPARK_CASES ?= several-sheets xml-records failed-expectation-holds-the-table overlap-that-is-meant snapshots-give
acceptance-spark: $(VENV)/.installed ## Run a sample of them on the Spark engine
	for name in $(SPARK_CASES); do \
		SPARK_LOCAL_IP=127.0.0.1 $(BIN)/python $(ACCEPTANCE)/check.py -k $$name --engine spark \
			$(FULL_CLI) || exit; \
	done

bench: $(VENV)-bench/.installed $(CORE_VENV)/.installed ## Time Lakewright beside its peers (BENCH_ARGS)
	$(VENV)-bench/bin/python benchmarks/run.py --lakewright $(CORE_BIN)/lakewright $(BENCH_ARGS)

bench-keys: $(VENV)-bench/.installed ## Time changes to a keyed table beside deltalake (BENCH_ARGS)
	$(VENV)-bench/bin/python benchmarks/keys.py $(BENCH_ARGS)

bench-gates: $(VENV)-bench/.installed ## Time a small load into a large table with expectations (BENCH_ARGS)
	$(VENV)-bench/bin/python benchmarks/gates.py $(BENCH_ARGS)

bench-s3: $(VENV)-bench/.installed ## Count and time commands on a stand-in for S3 (BENCH_ARGS)
	$(VENV)-bench/bin/python benchmarks/s3.py $(BENCH_ARGS)

glue-bundle: $(CORE_VENV)/.installed ## Build the zips of wheels for Glue 5.1 and 6.0 in dist/
	$(BUNDLE) --architecture $(ARCH)

glue-local: image-bundle $(CORE_VENV)/.installed ## Run the Glue job on LAKE in AWS's Docker image (JOB_ARGS)
	@test '$(LAKE)' != demo-lake || test -d demo-lake || \
		$(CORE_BIN)/python -c 'import lakewright; lakewright.Lake.demo("demo-lake")'
	$(IN_GLUE) job '$(LAKE)' $(JOB_ARGS)

glue-test: image-bundle ## Run the tests in that image (GLUE_TESTS)
	$(IN_GLUE) test $(GLUE_TESTS)

like-glue: $(VENV)/.installed trino ## Run the deployed job as on Glue, with no Docker (GLUE, SOURCES)
	$(BIN)/python glue/bundle.py --output $(DIST) --glue $(GLUE) --architecture $(NATIVE_ARCH)
	bash .ci/like-glue $(GLUE) $(BIN)/python $(DIST)/lakewright-glue$(GLUE)-$(NATIVE_ARCH).gluewheels.zip \
		$(VENV)-glue$(GLUE) $(SOURCES)

# Docker picks the image for this computer's processor.
image-bundle: $(CORE_VENV)/.installed
	@command -v docker >/dev/null || { echo 'This needs Docker.' >&2; exit 1; }
	$(BUNDLE) --glue 5.1 --architecture $(NATIVE_ARCH)

synth: artifacts ## Write the template of the environment ENV to cdk.out/, with no AWS account
	$(CDK) synth --quiet --no-lookups

diff: artifacts ## Show what deploying would change
	$(CDK) diff

bootstrap: artifacts ## Prepare the account and region for the CDK, once
	$(CDK) bootstrap

deploy: artifacts ## Deploy the lake (CDK_ARGS)
	$(CDK) deploy $(CDK_ARGS)

trigger: $(INFRA_VENV)/.installed ## Run the deployed workflow now, and follow it
	$(INFRA_VENV)/bin/python -m infra.trigger $(ENV)

smoke: $(INFRA_VENV)/.installed ## Prove the deployed lake from upload to Athena, and clean up
	$(INFRA_VENV)/bin/python -m infra.smoke $(ENV)

destroy: artifacts ## Remove the deployment, but for its data (CDK_ARGS)
	$(CDK) destroy $(CDK_ARGS)

artifacts: $(INFRA_VENV)/.installed infra/node_modules $(CORE_VENV)/.installed
	$(BUNDLE)
	$(INFRA_VENV)/bin/python -m infra.lambda_bundle $(DIST)/lambda

%/node_modules: %/package.json
	npm install --prefix $* --no-package-lock --no-audit --no-fund --loglevel error
	@touch $@

constraints: $(CORE_VENV)/.installed ## Bring constraints.txt in line with pyproject.toml
	$(CORE_BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-annotate --custom-compile-command 'make constraints' --output-file constraints.txt

clean: ## Remove the environments, the caches and demo-lake/
	rm -rf $(VENV) $(VENV)-* $(CORE_VENV) $(VENV)-glue* .tools */node_modules
	rm -rf demo-lake build dist cdk.out .hypothesis .*_cache
	find src tests -name __pycache__ -prune -exec rm -rf {} +

# What is timed is compiled beforehand. Of the large environments, most modules are never imported.
$(VENV)/.installed: PACKAGES := --editable '.[dev]'
$(CORE_VENV)/.installed: PACKAGES := --compile-bytecode --editable .
$(VENV)-bench/.installed: PACKAGES := --compile-bytecode --editable '.[bench]'
$(INFRA_VENV)/.installed: PACKAGES := --editable '.[infra]'
$(addsuffix /.installed,$(VENV) $(CORE_VENV) $(VENV)-bench $(INFRA_VENV)): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo 'Lakewright needs Python 3.11 or later. Name one, as in PYTHON=python3.13.' >&2; exit 1; }
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv
	$(@D)/bin/uv pip install --quiet --python $(@D)/bin/python --constraint constraints.txt $(PACKAGES)
	@touch $@
