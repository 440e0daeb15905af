PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SERVICES := .cache/services
CLIENTS := .cache/clients
# Three processes keep two cores busy, since many tests wait. tests/conftest.py orders the tests.
# Idle threads of OpenMP and OpenBLAS would spin, and take the cores from the other processes.
PYTEST := OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder

# Installs into the environment $(1). .ci/run gives WITH_UV=1, since uv takes far less time than pip.
ifdef WITH_UV
install = $(BIN)/uv pip install --quiet --python $(1)/bin/python
INSTALLER := $(BIN)/uv
else
install = $(BIN)/pip --python $(1)/bin/python install --quiet
INSTALLER := $(BIN)/pip
endif

# Python's images set this, and every process would then compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: serve test test-all test-release test-image lint bench pin

# More flags go in ARGS, as in `make serve ARGS="--rest_port 9000"`.
serve: $(VENV)/serve.installed
	@exec $(BIN)/vinoteca serve --example $(ARGS)

test: $(VENV)/test.installed
	$(PYTEST) -m "not full and not release and not image" $(ARGS)

test-all: $(VENV)/full.installed $(SERVICES)/installed $(CLIENTS)/installed
	$(PYTEST) -m "not release and not image" $(ARGS)

# It installs afresh as the README says, which takes about 10 GB of disk.
test-release: $(VENV)/full.installed $(CLIENTS)/installed
	$(BIN)/pytest -m release $(ARGS)

# It needs root, buildah and mmdebstrap, and no Docker engine.
test-image: $(VENV)/full.installed $(SERVICES)/installed
	$(BIN)/pytest -m image $(ARGS)

lint: $(VENV)/lint.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	VINOTECA_DATA_DIR=.cache/lint $(BIN)/python manage.py makemigrations --check --dry-run

bench: $(VENV)/full.installed
	$(BIN)/python -m benchmarks $(ARGS)

# Rewrites the pinned versions from pyproject.toml and requirements/*.in.
# convert.txt comes first, so that adding the extra replaces nothing under a running server. It
# leaves out the CUDA libraries: PyTorch's CUDA build names its own, and its CPU build needs none.
PIN := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
pin: $(VENV)/test.installed
	$(PIN) pyproject.toml --extra convert -o requirements/convert.txt $(ARGS)
	perl -ni -e 'print unless /^(cuda-|nvidia-|triton=)/' requirements/convert.txt
	$(PIN) pyproject.toml -c requirements/convert.txt -o requirements/serve.txt $(ARGS)
	$(PIN) requirements/cloud.in -c requirements/serve.txt -o requirements/cloud.txt $(ARGS)
	$(PIN) requirements/tracing.in -c requirements/serve.txt -c requirements/cloud.txt -o requirements/tracing.txt $(ARGS)
	$(PIN) requirements/test.in -c requirements/serve.txt -o requirements/test.txt $(ARGS)
	$(PIN) requirements/lint.in -c requirements/serve.txt -c requirements/test.txt -o requirements/lint.txt $(ARGS)
	$(PIN) requirements/clients.in -o requirements/clients.txt $(ARGS)
	$(PIN) requirements/mlserver.in -o requirements/mlserver.txt $(ARGS)
	$(PIN) requirements/mlflow.in -o requirements/mlflow.txt $(ARGS)

$(SERVICES)/installed:
	@command -v micromamba >/dev/null || { echo "These tests get PostgreSQL, Redis, MinIO, grpcurl and otel-tui from conda-forge. Install micromamba."; exit 1; }
	micromamba create --quiet --yes --prefix $(abspath $(SERVICES)) --override-channels -c conda-forge postgresql=18 redis-server=8 minio-server docker-compose grpcurl otel-tui
	@touch $@

# Clients that the tests run as programs. They want other versions of our own dependencies.
$(CLIENTS)/installed: requirements/clients.txt | $(INSTALLER)
	$(BIN)/python -m venv --clear --without-pip $(CLIENTS)
	$(call install,$(CLIENTS)) --no-deps --no-compile -r $<
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Vinoteca needs Python 3.11 or later. Name one, as in: make serve PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet --no-deps --constraint requirements/test.txt uv

# The pinned lists are complete, so pip need not resolve them again.
$(VENV)/serve.installed: requirements/serve.txt pyproject.toml | $(INSTALLER)
	@echo "Installing Vinoteca into $(VENV); this takes a minute, once."
	@$(call install,$(VENV)) --no-deps --compile -r requirements/serve.txt -e .
	@touch $@

$(VENV)/test.installed: requirements/test.txt requirements/tracing.txt $(VENV)/serve.installed
	$(call install,$(VENV)) --no-deps --no-compile -r requirements/test.txt -r requirements/tracing.txt
	@touch $@

$(VENV)/lint.installed: requirements/lint.txt $(VENV)/test.installed
	$(call install,$(VENV)) --no-deps --no-compile -r requirements/lint.txt
	@touch $@

$(VENV)/full.installed: requirements/full.txt requirements/convert.txt requirements/cloud.txt $(VENV)/test.installed
	$(call install,$(VENV)) --no-compile -r requirements/convert.txt -r requirements/full.txt
	$(call install,$(VENV)) --no-deps --no-compile -r requirements/cloud.txt
	@touch $@
