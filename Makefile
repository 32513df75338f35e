# Every target sets up what it needs, in .venv, at the versions in constraints.txt.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
PHOTOGRAPH = $$($(BIN)/python -c "import matplotlib; print(matplotlib.get_data_path())")/sample_data/grace_hopper.jpg

# The peers are too large to compile whole, so each module is compiled when it is first imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint lock cpu-torch

demo: $(VENV)/installed
	$(BIN)/bt_jax fit data/sample_log.csv
	$(BIN)/bt_jax fit data/sample_log.csv --out=out/degrees.csv > /dev/null
	$(BIN)/easal_jax predict "$(PHOTOGRAPH)" --out=out/maps --overlay
	@echo "See out/degrees.csv and out/maps/grace_hopper.overlay.jpg."

test: $(VENV)/installed-dev
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The shipped models, from the folders that data/README.md describes. Every step resumes.
OSIE ?= data/osie
CROWDS ?= data/crowd
SCENES ?= data/scenes
OASIS ?= data/oasis
TRAIN = $(BIN)/easal_jax train --workdir=$(@D)

runs/osie_proposals.json: | $(VENV)/installed-dev
	$(BIN)/easal_jax propose "$(OSIE)/data/stimuli" --out=$@ --detector=facebook/detr-resnet-50 --size=480

runs/affect/run.json: | $(VENV)/installed
	$(TRAIN) --config=configs/affect_oasis.py --config.data.table.file="$(OASIS)/labels.csv"

STUDIES = --config.data.source="$(OSIE)" --config.more_data.crowds.source="$(CROWDS)" \
	--config.more_data.scenes.source="$(SCENES)"

runs/plain/easal/model: | $(VENV)/installed
	$(TRAIN) --config=configs/easal_osie.py --config.data.source="$(OSIE)"

runs/plain/easal-dinov2/model: | $(VENV)/installed
	$(TRAIN) --config=configs/easal_dinov2.py $(STUDIES)

runs/plain/easal-fast/model: | $(VENV)/installed
	$(TRAIN) --config=configs/easal_fast.py $(STUDIES)

runs/easal/model runs/easal-dinov2/model runs/easal-fast/model: runs/%/model: \
		runs/plain/%/model runs/osie_proposals.json runs/affect/run.json
	$(TRAIN) --config=configs/easal_osie_branch.py:$* --config.data.source="$(OSIE)" \
		--config.init_from=$< --config.data.classifier=runs/affect

runs/scanpaths/model: | $(VENV)/installed
	$(TRAIN) --config=configs/scanpaths_osie.py --config.data.source="$(OSIE)"

# Needs uv. Run it after changing the dependencies in pyproject.toml. PyTorch is left unpinned, so
# that a CPU build which is already installed stays.
lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --quiet \
		--no-header --no-annotate --output-file constraints.txt \
		--no-emit-package torch --no-emit-package torchvision

# PyPI's PyTorch for Linux brings 5 GB of CUDA libraries. This starts .venv with conda-forge's
# CPU build instead. It needs micromamba, and must come before any other target.
cpu-torch:
	[ -d $(VENV) ] || micromamba create --yes --quiet --prefix $(abspath $(VENV)) --channel conda-forge \
		python=3.11 pip "pytorch=2.13.0=cpu*" "torchvision=0.28.0=cpu*"

$(BIN)/python:
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'Python 3.11 or later is needed: make PYTHON=python3.11 ...')"
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into $(VENV); the first time takes a minute or two."
	$(INSTALL) .
	@touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into $(VENV), with the tools and peers that the tests need."
	$(INSTALL) ".[dev]" --no-compile
	@touch $@ $(VENV)/installed
