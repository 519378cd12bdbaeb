PYTHON ?= python3
BIN := .venv/bin
UV := .venvs/uv/bin/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode
PROJECT := --constraint constraints.txt --editable '.[airflow,sqs,redis,dbt]'

export DO_NOT_TRACK := 1
# Airflow takes twice as long to import without cached bytecode.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-long deployment lint bench soak constraints

demo: .venv/.demo
	$(BIN)/python examples/shop/demo.py

test: lint .venvs/ministack/.ready
	scripts/system-packages
	$(BIN)/pytest -q -n 2 --dist loadgroup --no-loadscope-reorder --durations 15 -m "not long"
	scripts/test-versions --quick 3.4 2.11

test-long: .venv/.test .venvs/ministack/.ready
	scripts/system-packages
	$(BIN)/pytest -q -n 2 --dist loadgroup --no-loadscope-reorder -m long

deployment: .venv/.test .venvs/ministack/.ready
	scripts/test-deployment

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

BENCHMARKS ?= fleet commands dbt offload worker arrivals arrival_after ui
bench: .venvs/bench/.ready .venvs/ministack/.ready
	scripts/system-packages
	for name in $(BENCHMARKS); do .venvs/bench/bin/python -m benchmarks.$$name || failed=1; done; exit $${failed:-0}

soak: .venv/.test .venvs/ministack/.ready
	scripts/system-packages
	$(BIN)/python -m benchmarks.soak $(SOAK)

constraints: $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.10 --no-header --no-annotate \
		--all-extras --group bench pyproject.toml --output-file constraints.txt

$(UV):
	$(PYTHON) -m venv .venvs/uv
	.venvs/uv/bin/pip install --quiet uv==0.14.0

.venv/.demo .venv/.test: .venv/.%: pyproject.toml constraints.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python .venvs/uv/bin/python .venv
	$(INSTALL) --python .venv $(PROJECT) --group $*
	touch $@

# Cosmos adds plugins and listeners to Airflow, so it stays out of the tests' environment.
.venvs/bench/.ready: pyproject.toml constraints.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python .venvs/uv/bin/python $(@D)
	$(INSTALL) --python $(@D) $(PROJECT) --group bench
	touch $@

# ministack pins its own botocore.
.venvs/ministack/.ready: | $(UV)
	$(UV) venv --quiet --allow-existing --python .venvs/uv/bin/python $(@D)
	$(INSTALL) --python $(@D) ministack==1.5.33
	touch $@
