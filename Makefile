PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo serve test test-slow lint bench lock redis

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements/dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements/dev.txt
	$(BIN)/pip install --quiet --no-deps -e .
	touch $@

demo: $(INSTALLED)
	$(BIN)/python -m examples.demo

serve: $(INSTALLED)
	$(BIN)/warpcore serve

test: $(INSTALLED) redis
	$(BIN)/pytest --numprocesses 2 --dist worksteal

test-slow: $(INSTALLED) redis
	$(BIN)/pytest -m slow

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED) redis
	$(BIN)/python -m benchmarks

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml --extra dev -o requirements/dev.txt
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml -c requirements/dev.txt -o requirements/run.txt

redis:
	@if command -v redis-server >/dev/null; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		echo "Installing redis-server, which the cluster tests need."; \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qqy redis-server >/dev/null; \
	else echo "Skipping the Redis tests. To run them: sudo apt-get install redis-server, or brew install redis."; fi
