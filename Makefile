PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
EXTRAS ?=

comma := ,
STAMP := $(VENV)/.installed-$(subst $(comma),-,$(EXTRAS))
TEST_EXTRAS := dev,sofa,bench

.PHONY: install install-test demo test lint speed

# Does nothing when up to date. `make install EXTRAS=learn,rllib` adds extras.
install: $(STAMP)

$(STAMP): setup.cfg setup.py pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.$(if $(EXTRAS),[$(EXTRAS)])'
	touch $@

install-test:
	@$(MAKE) --no-print-directory install EXTRAS=$(TEST_EXTRAS)

demo: install
	$(BIN)/activeloc demo

test: install-test
	$(BIN)/python -m pytest

lint: install-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

speed: install-test
	$(BIN)/python benchmarks/speed.py
