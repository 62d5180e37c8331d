# Each target builds the environment that it needs in .venv, from Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CONSTRAINTS ?= -c constraints.txt
# Each worker takes a run of neighbouring tests, which share trained models.
PYTEST := $(BIN)/python -m pytest -n 2 --dist worksteal

# The tests start hundreds of processes, so Python must keep its bytecode. It compiles only the
# modules that are imported, which is quicker than pip compiling them all.
unexport PYTHONDONTWRITEBYTECODE
test test-all: export PIP_COMPILE = false

.PHONY: quickstart test test-all on-tensorflow on-jax test-gpu test-reference lint docs bench figures results reproduce verify clean

quickstart: $(VENV)/with-base
	$(BIN)/nested-models run quickstart

test: $(VENV)/with-dev $(VENV)/with-torch
	$(MAKE) -j 2 lint on-tensorflow ARGS='-m "not slow" $(ARGS)'

# Adds the slow suites: Dask, killed sweeps, installs, the browser, notebooks, the site and JAX.
test-all: $(VENV)/with-dev $(VENV)/with-cluster,docs,jax,notebooks,torch
	$(MAKE) -j 3 lint on-tensorflow on-jax

on-tensorflow:
	$(PYTEST) $(ARGS)

on-jax:
	KERAS_BACKEND=jax $(BIN)/python -m pytest $(ARGS) tests/models/test_zoo.py tests/layers tests/training

# Needs an NVIDIA GPU.
test-gpu: $(VENV)/with-gpu
	$(BIN)/python -m benchmarks.gpu

# Compares BERT and RoBERTa with Hugging Face's. Downloads 1 GB of weights.
test-reference: $(VENV)/with-dev $(VENV)/with-torch
	$(BIN)/python -m pytest -s tests/models/reference_check.py

lint: $(VENV)/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds the manual, with its API reference. Open site/index.html.
docs: $(VENV)/with-dev $(VENV)/with-docs
	$(BIN)/mkdocs build

bench: $(VENV)/with-jax $(VENV)/with-torch
	$(BIN)/python -m benchmarks $(ARGS)

# Redraws figures/ and the generated pages of docs/ from the CSV files, without training.
figures: $(VENV)/with-base
	$(BIN)/python -m reproduction figures

# Runs the published trials that figures/ lacks.
results: $(VENV)/with-base
	$(BIN)/python -m reproduction compute $(ARGS)

# Runs them all from nothing, which takes hours.
reproduce: $(VENV)/with-base
	$(BIN)/python -m reproduction compute --afresh --replace $(ARGS)

verify: $(VENV)/with-base
	$(BIN)/python -m reproduction verify $(ARGS)

clean:
	rm -rf $(VENV) build dist site *.egg-info

$(VENV)/with-base: setup.cfg constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet $(CONSTRAINTS) -e .
	@touch $@

$(VENV)/with-%: $(VENV)/with-base
	$(BIN)/python -m pip install --quiet $(CONSTRAINTS) -e ".[$*]"
	@touch $@
