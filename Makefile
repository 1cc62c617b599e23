PYTHON ?= python3
BIN := .venv/bin
# The last release, which `make bench` compares with.
RELEASE ?= 2c7240c

.PHONY: all compiled quick test lint docs scoreboard table4 reduced bench bench-training gpu gpu-studies gpu-maths

# Install, run one small demonstration, and write the report with a page for each paper.
all: .venv/installed
	$(BIN)/epidg run rotated_mnist
	@echo
	@echo "Open results/index.html. It lists the papers' tables, with the command for each."
	@echo "Before you type one: source .venv/bin/activate"

# Where PYTHONDONTWRITEBYTECODE is set, each of hundreds of processes would compile epidg anew.
compiled: .venv/installed
	@$(BIN)/python -m compileall -q src

# Tests are dealt out one by one, and the long ones come first, so that no core idles at the end.
test: compiled
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --maxschedchunk 1 --quiet

# For the inner loop: without the tests that take whole launches, or a method through all its promises.
quick: compiled
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal --quiet \
		tests/unit --ignore tests/unit/methods/test_contract.py -m "not slow"

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/lint-imports --no-cache

# The manual's site. A broken link or anchor fails it.
docs: .venv/installed
	$(BIN)/sphinx-build --fail-on-warning --quiet --fresh-env docs site

# The README's table and the scoreboard, from the records in reference/. It needs no data.
scoreboard: .venv/installed
	$(BIN)/epidg scoreboard --update README.md
	$(BIN)/epidg scoreboard --update docs/scoreboard.md

# Train the runs of the Episodic paper's Table 4 that reference/ lacks. Stop it at any time.
table4: .venv/installed
	$(BIN)/epidg reference pacs_resnet18 --train agg --train epi_fcr
	$(MAKE) scoreboard

# The same for the reduced protocols of its Tables 4, 5 and 7, and Figures 5 and 6.
reduced: .venv/installed
	$(BIN)/epidg reference pacs_small --train agg --train epi_fcr
	$(BIN)/epidg reference decathlon_small --train pretrained --train agg --train epi_r
	$(BIN)/epidg reference pacs_small --train epi_f --train epi_fc
	$(MAKE) scoreboard

# On a quiet machine. PACS=<folder> measures the run on the real images, and CLIPS=<folder> times clips.
bench: bench-training
	$(BIN)/python benchmarks/speed.py --before $(RELEASE)
	$(BIN)/python benchmarks/launches.py
	$(BIN)/python benchmarks/small_runs.py
	$(BIN)/python benchmarks/tables.py
	$(if $(CLIPS),$(BIN)/python benchmarks/clips.py "$(CLIPS)")

# The benchmarks that use a GPU, if there is one.
bench-training: compiled
	$(BIN)/python benchmarks/step.py
	$(BIN)/python benchmarks/run.py $(if $(PACS),--pacs "$(PACS)")

# All that needs a CUDA GPU: the tests, the benchmarks, and two of the papers' studies at full size.
gpu: .venv/installed
	@$(BIN)/python -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "PyTorch sees no CUDA GPU here.")'
	$(MAKE) --keep-going --jobs 1 test bench-training gpu-studies gpu-maths

gpu-studies: .venv/installed
	$(BIN)/epidg run pacs_resnet18 digits --config device=cuda

gpu-maths: .venv/installed
	$(BIN)/python benchmarks/agreement.py
	$(BIN)/python benchmarks/precision.py pacs_resnet18

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "epidg needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv. PyTorch is several gigabytes, so this takes a few minutes."
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt --editable '.[dev]'
	@# pip would compile on one core, and the libraries' own tests too. Like pip, pass over what does not compile.
	@$(BIN)/python -W ignore -m compileall -qq -j 0 -x '/tests/' .venv/lib || true
	touch $@
