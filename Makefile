UV := .cnnlab/uv/bin/uv
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: repro test lint studies benchmark equivalence

repro: .venv/installed
	.venv/bin/dvc repro

test: .venv/installed
	.venv/bin/pytest

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

# Require identical numerics from the working tree and a commit: make equivalence BASE=COMMIT
equivalence: .venv/installed
	.venv/bin/python tests/contracts/equivalence.py $(BASE)

studies: .venv/installed
	.venv/bin/dvc repro studies/dvc.yaml

benchmark: .venv/installed
	.venv/bin/uv sync --frozen --inexact --group peers
	.venv/bin/python -m benchmarks

# Any Python can install uv. It runs outside the checkout, where pyenv ignores .python-version.
$(UV):
	cd / && python3 -m venv "$(CURDIR)/.cnnlab/uv"
	.cnnlab/uv/bin/python -m pip install --quiet uv==0.14.1

# uv selects the interpreter from .python-version, and downloads it if necessary.
.venv/installed: uv.lock .python-version | $(UV)
	$(UV) sync --frozen --inexact
	touch $@
