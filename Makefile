PYTHON ?= python3
PYTHON_VERSION ?= $(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
UV := build/uv/bin/uv
INSTALLED := $(VENV)/.installed
HARDWARE_SOURCES := $(VENV)/hardware-sources

.PHONY: demo console test test-browser test-pi-python test-system lint benchmarks ear-starter

demo: $(INSTALLED)
	@$(BIN)/python -m trainer.demo

console: $(INSTALLED)
	@$(BIN)/python -m trainer.console_demo

test: $(INSTALLED) $(HARDWARE_SOURCES)
	$(BIN)/pytest -q -n auto $(TESTS)

# The console in Chromium.
test-browser: $(INSTALLED)
	tests/browser/prepare.sh
	$(BIN)/pytest -q -n auto tests/browser

# The device's tests on the Python of Raspberry Pi OS.
test-pi-python:
	$(MAKE) test PYTHON_VERSION=3.13 VENV=build/venv-3.13 TESTS='--ignore=tests/trainer --ignore=tests/benchmarks'

test-system: $(INSTALLED) build/home-assistant/.installed
	tests/system/prepare.sh
	$(BIN)/pytest -q tests/system

# Home Assistant pins its dependencies, so it has its own environment. Delete that to get the latest release.
build/home-assistant/.installed: | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON_VERSION) $(@D)
	$(UV) pip install --quiet --python $(@D) 'homeassistant>=2027.1'
	$(UV) pip install --quiet --python $(@D) paho-mqtt aiohasupervisor \
	    --constraints $(@D)/lib/python*/site-packages/homeassistant/package_constraints.txt
	@touch $@

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make benchmarks DATA=directory [PEER='command']
benchmarks: $(INSTALLED)
	PATH="$(abspath $(BIN)):$$PATH" benchmarks/run.sh "$$DATA" build/benchmarks "$$PEER"

# Retrains the ear's networks on generated ears, then fits its starter model.
ear-starter: $(INSTALLED)
	$(UV) pip install --quiet --python $(VENV) --editable ".[segmentation]"
	$(BIN)/python -m trainer.segmentation ear-detector ear-aligner ear-descriptor
	$(BIN)/python -m trainer.starter ear

# Run outside the checkout, where pyenv would require the version in .python-version to be installed already.
$(UV):
	cd / && $(PYTHON) -m venv --clear "$(CURDIR)/build/uv"
	build/uv/bin/pip install --quiet uv

# --clear replaces whatever a failed set-up left behind.
$(INSTALLED): pyproject.toml .python-version | $(UV)
	$(UV) venv --quiet --clear --seed --python $(PYTHON_VERSION) $(VENV)
	$(UV) pip install --quiet --python $(VENV) --editable ".[trainer,dev]"
	@touch $@

# The hardware tests read these libraries' signatures. lgpio's wheels for later Pythons are empty.
$(HARDWARE_SOURCES): $(INSTALLED) | $(UV)
	$(UV) pip install --quiet --python $(VENV) --target $@ --no-deps --only-binary :all: \
	    --python-version 3.11 --python-platform aarch64-manylinux_2_34 'lgpio>=0.2' picamera2
