# Each target first brings .venv up to date: with conda if there is one, otherwise with pip.
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
ifneq ($(CONDA),)
CREATE = "$(CONDA)" env create --yes --prefix "$(CURDIR)/.venv" --file environment.yml
else
CREATE = $(PYTHON) -m venv .venv
endif
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export PIP_DISABLE_PIP_VERSION_CHECK := 1
export JUPYTER_PREFER_ENV_PATH := 1

.PHONY: book test lab bench calibration paper setup

book: setup
	.venv/bin/hepnb build

test: setup
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/hepnb build --size quick
	OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses auto --dist loadfile

lab: setup
	.venv/bin/jupyter-lab notebooks

bench: setup
	for script in tests/benchmarks/bench_*.py; do .venv/bin/python $$script || exit; done

calibration: setup
	.venv/bin/python tests/benchmarks/study_intervals.py
	.venv/bin/python tests/benchmarks/study_checks.py

paper: setup
	.venv/bin/hepnb record

# The book can be built without MAGIC; its pages then say how to get it.
setup: .venv/.ready
	-.venv/bin/hepnb fetch magic --from-index

.venv/.ready: .python-version environment.yml pyproject.toml
	.venv/bin/python --version 2>&1 | grep -qF "Python $(VERSION)." || { rm -rf .venv && $(CREATE); }
	.venv/bin/python -m pip install --quiet --editable ".[dev]"
	touch $@
