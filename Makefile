PYTHON ?= python3
# The public data and the tools that go with it. Only the figures and `models` need them.
DATA ?= ../shared/data
TOOLS ?= ../shared/tools
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test fuzz docs models cases bench lab logs rules verdicts

demo: .venv/installed
	@$(BIN)/vedette demo

test: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	VEDETTE_TEST_DATA=$(DATA) $(BIN)/pytest

fuzz: .venv/installed-dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/python tests/fuzz_captures.py --rounds $${ROUNDS:-300} --seed $${SEED:-2}

docs: .venv/installed
	$(BIN)/python docs/write_detectors.py > docs/detectors.md

models: .venv/installed-dev
	$(BIN)/python training/train_flow_model.py $(DATA)
	$(INSTALL) wordfreq==3.1.1
	$(BIN)/python training/train_domain_model.py $(DATA)
	$(BIN)/python training/train_web_model.py $(DATA)

cases: .venv/installed
	$(BIN)/python benchmarks/cases.py $(TOOLS)/score-cases $(BIN)/vedette
	$(BIN)/python benchmarks/merged.py $(DATA)
	$(BIN)/python benchmarks/baseline.py $(DATA)

bench: .venv/installed
	$(BIN)/python benchmarks/speed.py $(DATA) $(TOOLS)/grow-capture
	$(BIN)/python benchmarks/log_speed.py $(DATA)

rules: .venv/installed
	$(BIN)/python benchmarks/rules.py $(DATA) $(TOOLS)/grow-capture $(SECTIONS)

lab: .venv/installed-dev
	$(BIN)/python benchmarks/lab.py $(DATA) $(SECTIONS)

logs: .venv/installed-dev
	$(BIN)/python benchmarks/logs.py $(DATA) $(SECTIONS)

verdicts: .venv/installed-dev
	$(BIN)/python benchmarks/verdicts.py $(DATA)
	$(BIN)/python benchmarks/case_queries.py
	$(BIN)/python benchmarks/console_speed.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@$(BIN)/python -m compileall -q src
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	@$(BIN)/python -m compileall -q src
	@touch $@ .venv/installed
