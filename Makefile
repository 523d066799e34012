# Each target sets up what it needs in $(VENV), with nothing but Python 3.11 or newer.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# The modules of benchmarks/ that run by themselves. The long ones measure quality, faults and soaks.
RUNNABLE := $(basename $(notdir $(shell grep -l __main__ benchmarks/*.py)))
LONG := $(filter-out __main__ echo volatile paper,$(RUNNABLE))

.PHONY: demo serve test lint format bench bench-long paper clean

demo: $(VENV)/product
	$(BIN)/natgrad demo

serve: $(VENV)/product
	$(BIN)/natgrad serve

test: $(VENV)/group-test
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

lint: $(VENV)/group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/group-lint
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# Every speed in one run, which needs Node too. OPTIONS="--seed 1" repeats a run.
# Modules by name: make bench BENCHMARKS="kernels ica_quality"
bench: $(VENV)/group-bench
ifdef BENCHMARKS
	set -e; $(foreach name,$(BENCHMARKS),$(BIN)/python -m \
		$(if $(filter $(name),$(RUNNABLE)),benchmarks.$(name),benchmarks $(OPTIONS) --sections $(name));)
else
	$(BIN)/python -m benchmarks $(OPTIONS)
endif

bench-long:
	$(MAKE) bench BENCHMARKS="$(LONG)"

paper: $(VENV)/group-bench
	$(BIN)/python -m benchmarks.paper

clean:
	rm -rf .venv dist

# pip is upgraded first because dependency groups need 25.1 or newer.
$(VENV)/product: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("natgrad needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --upgrade pip
	$(INSTALL) --editable .
	touch $@

$(VENV)/group-%: $(VENV)/product
	$(INSTALL) --editable '.[all]' --group $*
	touch $@
