# Every target sets up .venv when it has to. Choose the interpreter with `make PYTHON=python3.12 ...`.
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done)
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint validation bench compiled

demo: $(INSTALLED)
	$(BIN)/placer solve scenarios/us/scenario.yaml -o out

test: compiled
	$(BIN)/pytest -n 2

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

validation: $(INSTALLED)
	$(BIN)/python -m validation

# It takes several hours. `make bench ARGS="targets --only medium"` runs a part; see benchmarks/README.md.
bench: compiled
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[bench]'
	$(BIN)/python -m benchmarks $(ARGS)

# As any installation but an editable one does. Where Python may not cache bytecode, each command would compile it anew.
compiled: $(INSTALLED)
	$(BIN)/python -m compileall -q placer

$(BIN)/pip:
	$(or $(PYTHON),$(error placer needs Python 3.11 or newer)) -m venv .venv

# pip would compile on one core, and the libraries' own tests too, which takes three times as long.
$(INSTALLED): pyproject.toml | $(BIN)/pip
	@echo "Installing placer and its dependencies into .venv. The first time takes a minute or two."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --editable '.[dev]'
	-@$(BIN)/python -m compileall -qq -j 0 -x '/tests?/' .venv/lib
	@touch $@
