PYTHON ?= python3
VENV ?= .venv
PORT ?= 8000
BIN = $(VENV)/bin
DRIVER = $(if $(filter postgres%,$(DATABASE_URL)),$(VENV)/.postgresql) \
         $(if $(filter mysql%,$(DATABASE_URL)),$(VENV)/.mysql)

.PHONY: bench demo test lint messages

test: $(VENV)/.test $(DRIVER)
	$(BIN)/python -m pytest $(if $(SLOW),,-m "not slow" -n 2) $(ARGS)

demo: $(VENV)/.demo $(DRIVER)
	@PORT='$(PORT)' exec $(BIN)/python manage.py demo

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run

bench: $(VENV)/.bench $(DRIVER)
	$(BIN)/python -m benchmarks $(ARGS)

# Needs GNU gettext. Translate what is new or fuzzy in the .po file, then run it again.
messages: $(VENV)/.test
	cd workflows && $(abspath $(BIN))/django-admin makemessages --all --no-location --no-obsolete --no-wrap
	cd workflows && $(abspath $(BIN))/django-admin compilemessages

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One marker for each of pyproject.toml's extras.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
