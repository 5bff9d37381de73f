PYTHON ?= python3
# Colab's Python where it is installed (pyenv offers it only when asked), and else ours.
COLAB_PYTHON ?= $(shell PYENV_VERSION=3.13 python3.13 -c 'import sys; print(sys.executable)' 2>/dev/null || echo $(PYTHON))
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist worksteal --durations 30
PRETRAINED := train/pretrained/multi30k-en-de
CAPTIONS := 'Two children are building a sandcastle on the beach.' \
	'An old man in a blue jacket is reading a newspaper on a bench.' \
	'A black dog jumps over a wooden fence.'

.PHONY: install demo test test-slow test-jax test-torch test-all test-release lint check-wheel clean

install: .venv/installed

demo: install
	$(BIN)/kformer demo --out runs/demo
	@printf '\nReal English, through the pretrained model in $(PRETRAINED):\n'
	@printf '    %s\n' $(CAPTIONS)
	@printf '%s\n' $(CAPTIONS) | $(BIN)/kformer translate $(PRETRAINED) > runs/demo/captions.de
	@sed 's/^/  → /' runs/demo/captions.de
	@printf '\nTo train on real data, 29,000 captions for ten minutes or your own corpus:\n'
	@printf '    %s\n' '$(BIN)/python train/multi30k.py' '$(BIN)/kformer train train.en train.de --out runs/en-de --minutes 10'

test: install
	$(PYTEST) -m "not slow and not release"

# In two parts, because a worker keeps every graph that it has traced, and so gigabytes of memory.
test-slow: .venv/installed-backends .venv-serving/installed .venv-litert/installed
	$(PYTEST) -m "slow and not release" tests/training
	$(PYTEST) -m "slow and not release" --ignore tests/training

test-jax test-torch: test-%: .venv/installed-backends
	KERAS_BACKEND=$* $(PYTEST) -m "every_backend and not release"

test-all: test test-slow test-jax test-torch

# Colab's versions, the notebooks, and published weights, which are downloaded.
test-release: .venv/installed-backends .venv-colab/installed .venv-serving/installed
	$(PYTEST) -m release
	KERAS_BACKEND=jax $(PYTEST) -m "release and every_backend"
	KERAS_BACKEND=torch $(PYTEST) -m "release and every_backend"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The demo and a report, as a user would have them: from the wheel, with no constraints, away from the checkout.
check-wheel: install
	place=$$(mktemp -d) && trap 'rm -rf "$$place"' EXIT && \
	$(BIN)/python -m build --wheel --outdir "$$place" . && $(BIN)/python -m venv "$$place/venv" && cd "$$place" && \
	venv/bin/python -m pip install --quiet kformer-*.whl && venv/bin/kformer demo > demo.txt && cat demo.txt && \
	grep --quiet --extended-regexp 'Held-out accuracy: (9[5-9]|100)\.' demo.txt && \
	echo "A dog." > a.en && echo "Ein Hund." > a.de && venv/bin/kformer evaluate a.de a.en a.de --report report.html

clean:
	rm -rf .venv .venv-* .*_cache .hypothesis dist

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "kformer needs Python 3.11 or newer; try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@echo "Installing TensorFlow and the rest, which takes a few minutes the first time."
	$(PIP) --editable ".[dev]"
	touch $@

.venv/installed-backends: .venv/installed
	$(PIP) --editable ".[jax,oracles]"
	touch $@

# The oldest TensorFlow that TF Serving is built from. Exports must run in its loader.
.venv-serving/installed:
	$(PYTHON) -m venv --clear .venv-serving
	.venv-serving/bin/python -m pip install --quiet tensorflow==2.20.0 tensorflow-text==2.20.1
	touch $@

# Only what a server for a LiteRT export needs, and so no TensorFlow.
.venv-litert/installed: export/requirements-litert.txt
	$(PYTHON) -m venv --clear .venv-litert
	.venv-litert/bin/python -m pip install --quiet --constraint constraints.txt --requirement $<
	touch $@

# Colab's versions. Installing kformer must replace none of them.
.venv-colab/installed: pyproject.toml colab/requirements.txt
	$(COLAB_PYTHON) -m venv --clear .venv-colab
	.venv-colab/bin/python -m pip install --quiet --requirement colab/requirements.txt
	.venv-colab/bin/python -m pip freeze > .venv-colab/before.txt
	.venv-colab/bin/python -m pip install --quiet --editable ".[plots,serve]"
	! .venv-colab/bin/python -m pip freeze | grep --invert-match --line-regexp --fixed-strings --file - .venv-colab/before.txt
	touch $@
