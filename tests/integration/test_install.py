"""The package as a user gets it."""

import compileall
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from helpers import CHECKOUT, command, patients, put, snakemake

import epidg
from epidg.errors import UserError
from epidg.records import default_studies
from epidg.workflow.new_project import create

EARLIER_DVC_YAML = """\
# Snakemake decides what is left to do, so the stage always runs. It declares no outputs: DVC
# deletes a stage's outputs before running it, and finished runs must never be lost.
stages:
  studies:
    cmd: epidg run
    always_changed: true
"""


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A wheel of the checkout, unpacked as pip would."""
    folder = tmp_path_factory.mktemp("wheel")
    command("hatchling", "build", "--target", "wheel", "--directory", str(folder), cwd=CHECKOUT)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    compileall.compile_dir(folder / "site", quiet=1)
    return folder / "site"


@pytest.fixture
def installed(site, tmp_path, monkeypatch):
    """New interpreters use the wheel, and start in an empty folder."""
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    where = "from epidg.project import STOCK; print(STOCK)"
    assert "site/epidg/stock" in subprocess.check_output([sys.executable, "-c", where], text=True)


def test_a_wheel_makes_a_project_that_runs_rotated_mnist_offline(installed, monkeypatch):
    command("epidg", "init", "demo", env=os.environ)
    monkeypatch.chdir("demo")

    # The stock settings, but only AGG and one seed.
    study = Path("config/studies/rotated_mnist.yaml")
    study.write_text(re.sub(r"(?s)\nseeds:.*", "\nmethods: [agg]\n", study.read_text()))
    for other in set(default_studies.BUILT_IN) - {"rotated_mnist"}:
        Path(f"config/studies/{other}.yaml").unlink()
    command(
        "epidg", "run", "rotated_mnist", "--cores", "1", "--config", "device=cpu", env=os.environ
    )
    assert pd.read_csv("results/rotated_mnist/results.csv").accuracy.mean() >= 85
    assert "Rotated MNIST" in Path("results/index.html").read_text()

    board = command("epidg", "scoreboard", env=os.environ)
    assert board in (CHECKOUT / "docs/scoreboard.md").read_text()

    said = snakemake("--config", "device=cpu", env=os.environ)
    assert "Nothing to be done" in said
    left_out = said[said.index("Left out") :].splitlines()
    names = {name for line in left_out[1:] for name in line.partition(": ")[2].split(", ")}
    assert names == set(default_studies.STOCK_STUDIES) - set(default_studies.BUILT_IN)
    assert len(left_out) <= 5


def follow(page, monkeypatch):
    """Type a page's blocks into a shell. Returns the files that it wrote, and the result."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    blocks = re.findall(r"(?s)```(\w+)\n(.*?)```", (CHECKOUT / "docs" / page).read_text())
    script, files = ["set -e"], {}
    for language, text in blocks:
        if named := re.match(r"# (\S+\.(py|yaml))\n", text):
            files[named[1]] = text
            script.append(f"cat > {named[1]} <<'END'\n{text}END")
        elif language in ("sh", "python"):
            script.append(text if language == "sh" else f"python - <<'END'\n{text}END")
    done = subprocess.run(["bash", "-c", "\n".join(script)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return files, done


def test_the_tutorial_for_sites_works_as_it_is_written(installed, monkeypatch):
    patients([150, 120]).to_csv("patients.csv", index=False)
    new = patients([100], seed=1)
    new.drop(columns="outcome").iloc[::-1, ::-1].to_csv("new_patients.csv", index=False)
    _, done = follow("tutorial-sites.md", monkeypatch)
    assert "Read the label from outcome and the domain from hospital" in done.stderr
    said = pd.read_csv("lab/predictions.csv").merge(new, on="id")
    assert list(said)[:5] == ["id", "prediction", "confidence", "p(0)", "p(1)"] and len(said) == 100
    assert (said.prediction == said.outcome).mean() > 0.8
    assert re.search(r"logistic +\d+\.\d+\nmajority +\d", done.stdout)


def test_the_tutorial_works_as_it_is_written(installed, monkeypatch):
    files, done = follow("tutorial.md", monkeypatch)
    assert len(files["methods/aligned.py"].splitlines()) < 40
    assert "matplotlib" not in (CHECKOUT / "docs/tutorial.md").read_text()
    assert "aligned.py learns, repeats exactly, resumes exactly, saves and loads." in done.stdout
    rows = pd.read_csv("lab/results/mine/results.csv")
    assert rows.method.value_counts().to_dict() == {"agg": 3, "aligned": 3, "no_noise": 3}
    searched = pd.read_csv("lab/results/mine/figures/search.csv")
    assert list(searched.value) == 3 * [1, 10, 100] and searched.target_score.notna().all()

    runs = epidg.results("mine", project="lab", settings=True).set_index(["method", "seed"])
    chosen = searched[searched.times_chosen == 1].sort_values("seed").value
    assert list(runs.loc["no_noise", "settings.weight"]) == list(chosen)
    assert set(runs.loc["no_noise", "settings.noise"]) == {0}

    assert r"Aligned, $\sigma = 0$ &" in Path("lab/paper/table.paper.tex").read_text()
    assert set(pd.read_csv("lab/results/mine/figures/embedding.csv").method) == {"agg", "aligned"}
    for figure in ("search", "embedding"):
        assert Path(f"lab/paper/{figure}.pdf").read_bytes().startswith(b"%PDF")
    assert "<mi>σ</mi>" in Path("lab/results/index.html").read_text()


def test_help_does_not_import_torch():
    arguments = [sys.executable, "-X", "importtime", "-m", "epidg", "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "status" in done.stdout
    assert "torch" not in done.stderr


def test_init_overwrites_nothing(stock_project, tmp_path):
    put("config/studies/pacs_small.yaml", "mine")
    create(stock_project)
    assert Path("config/studies/pacs_small.yaml").read_text() == "mine"
    put(tmp_path / "other/Snakefile", "rule all:")
    with pytest.raises(UserError, match="belongs to another workflow"):
        create(tmp_path / "other")


def test_init_readies_a_project_of_the_release_without_sharing_for_dvc(stock_project):
    put("dvc.yaml", EARLIER_DVC_YAML)
    shutil.rmtree(".dvc")
    create(stock_project)
    assert "epidg track" in Path("dvc.yaml").read_text()
    assert "analytics = false" in Path(".dvc/config").read_text()
    put("dvc.yaml", EARLIER_DVC_YAML + "# edited\n")
    create(stock_project)
    assert "# edited" in Path("dvc.yaml").read_text()


def test_outside_a_project_the_command_says_how_to_start_one(tmp_path):
    assert "epidg init DIR" in command("epidg", "run", "pacs_small", status=1, cwd=tmp_path)
