PYTHON ?= python3
BIN := .venv/bin
BENCHMARKS := $(filter-out __init__ common,$(basename $(notdir $(wildcard benchmarks/*.py))))

# uv leaves bytecode to the first import, and the tests start many processes.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test docs wheel bench reproduce lock

demo: .venv/ready
	$(BIN)/dredist demo

test: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 --dist loadfile

docs: .venv/ready
	rm -rf docs/generated
	$(BIN)/sphinx-build --quiet --fail-on-warning --keep-going docs build/site
	@echo "Open build/site/index.html"

# Builds the wheel, and runs the main jobs from it in a clean environment outside the checkout.
wheel: .venv/ready
	bash .ci/check-wheel $(WHEEL_PYTHON)

bench: .venv/ready
	set -e; for name in $(BENCHMARKS); do echo "== $$name"; $(BIN)/python -m benchmarks.$$name; done

reproduce: .venv/ready
	$(BIN)/python -m benchmarks.papers

lock: .venv/ready
	$(BIN)/uv pip compile pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock

.venv/ready: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.lock uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --requirement requirements.lock --editable .
	touch $@
