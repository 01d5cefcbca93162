# Each target does its own set-up. All it needs is Python 3.11 or later.
PYTHON ?= python3
UV := .tools/uv/bin/uv
RUN := $(UV) run --locked --quiet

.PHONY: demo test test-slow lint docs

demo: $(UV)
	$(RUN) cyclebook demo

test: $(UV)
	$(RUN) pytest -n 2 --dist worksteal -m "not slow"

# Servers, the browser and kills. They need what .ci/run installs, and spend much time waiting.
test-slow: $(UV)
	$(RUN) pytest -n 3 --dist worksteal -m slow

lint: $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy

docs: $(UV)
	$(RUN) python docs/generate.py

$(UV):
	$(PYTHON) -m pip install --quiet --target .tools/uv uv \
		|| { $(PYTHON) -m venv .tools/uv && .tools/uv/bin/pip install --quiet uv; }
