"""After a whole study, `git add --all` stages no cell of the user's data."""

import io
import shutil
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import CHECKOUT, command, encoded, picture, plan_of, put, run_here, snakemake, study

import epidg
from epidg.cli.track import track_all
from epidg.plan import gitignore
from epidg.workflow.new_project import create

COLUMNS = {"label": "outcome", "domain": "site", "group": "patient", "categorical": ["drug"]}
STUDY = {
    "network": {"name": "mlp", "hidden": [4]},
    "train": {"steps": 5},
    "methods": ["erm"],
    "targets": ["west"],
}


def git(*arguments):
    return subprocess.run(["git", *arguments], capture_output=True, check=True).stdout


def staged():
    git("add", "--all")
    names = git("ls-files", "-z", "--full-name", ":/").decode().split("\0")[:-1]
    return {name: git("show", f":{name}") for name in names}


@pytest.fixture
def frame():
    """Each cell of a feature or a group is a text that nothing else would hold by chance."""
    random, rows = np.random.default_rng(0), 120
    return pd.DataFrame(
        {
            "patient": [f"Person{number // 2:03}x" for number in range(rows)],
            "site": np.repeat(["north", "south", "west"], rows // 3),
            "level": (random.integers(10**5, 10**6, rows) + 0.25),
            "drug": random.choice(["zorvatin", "quellex", "mirodal"], rows),
            "outcome": random.choice(["ill", "well"], rows),
        }
    )


def assert_no_cell_is_staged(frame):
    files = staged()
    assert any(name.endswith("run.json") for name in files)
    texts = [str(cell).encode() for name in ("patient", "level", "drug") for cell in frame[name]]
    as_floats = [level.astype(kind).tobytes() for level in frame.level.values for kind in "fd"]
    for name, content in files.items():
        if name.endswith(".parquet"):  # it is compressed
            content = pd.read_parquet(io.BytesIO(content)).to_csv().encode()
        assert not [cell for cell in texts + as_floats if cell in content], name


@pytest.mark.slow
def test_in_a_project_from_init(project, frame):
    put("data/mine.csv", frame.to_csv(index=False))
    assert "data/mine.csv" not in staged()
    put("patients [old].csv", frame.to_csv(index=False))
    command("epidg", "new", "mine", "patients [old].csv", "--label", "outcome", "--domain", "site")
    assert "patients [old].csv" not in staged()
    smaller = ("methods=[erm]", "seeds=[0]", "targets=[west]", "train.steps=5")
    command("epidg", "run", "mine", "--cores", "1", *(f"--set={change}" for change in smaller))
    assert len(epidg.results()) == 1
    shutil.copy(next(Path("results").rglob("*.safetensors")), "model.safetensors")
    assert_no_cell_is_staged(frame)


@pytest.mark.slow
def test_in_a_folder_that_epidg_run_made_a_project(tmp_path, monkeypatch, frame):
    monkeypatch.chdir(tmp_path)
    scores = epidg.run(STUDY | {"dataset": {"columns": COLUMNS}}, frame)
    assert list(scores.target) == ["west"]
    git("init")
    assert_no_cell_is_staged(frame)


@pytest.mark.slow
def test_in_a_project_of_an_earlier_release(tmp_path, monkeypatch, frame):
    with tarfile.open(CHECKOUT / "tests/release/d515a35.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    git("init")
    put(".gitignore", "/.snakemake/\n/logs/\n/data/prepared/\n/data/raw/\n")
    put("data/new.csv", frame.to_csv(index=False))
    study(dataset={"path": "data/new.csv", "columns": COLUMNS}, **STUDY)
    snakemake("results/mine/table.md", "--config", "device=cpu")
    assert_no_cell_is_staged(frame)
    assert not [name for name in staged() if name.startswith("data/")]


def test_tracking_the_runs_of_an_earlier_launch(project, frame):
    put("patients.csv", frame.to_csv(index=False))
    study(dataset={"path": "patients.csv", "columns": COLUMNS}, **STUDY)
    run_here()
    Path(".gitignore").unlink()
    track_all()
    assert_no_cell_is_staged(frame)


def test_images_that_a_table_lists_are_ignored_without_naming_them(project):
    random, lines = np.random.default_rng(0), ["path,domain,label"]
    for number in range(12):
        path = f"scans/Person{number}/0.png" if number % 3 else f"Person{number}.png"
        put(path, encoded(picture(number % 2, random)))
        lines.append(f"{path},site{number // 6},{'ab'[number % 2]}")
    put("list.csv", "\n".join(lines))
    study(dataset={"path": "list.csv"})
    plan_of().record_start()
    files = staged()
    assert "config/studies/mine.yaml" in files
    assert not [name for name in files if "Person" in name or b"Person" in files[name]]


def test_data_beside_the_project_in_one_repository(tmp_path, monkeypatch, frame):
    monkeypatch.chdir(tmp_path)
    git("init")
    put("shared/all.csv", frame.to_csv(index=False))
    put("shared/notes.md", "")
    create(Path("analysis"), only_to_run=True)
    monkeypatch.chdir("analysis")
    study(dataset={"path": "../shared/all.csv", "columns": COLUMNS})
    plan_of().record_start()
    assert [name for name in staged() if name.startswith("shared/")] == ["shared/notes.md"]


def test_the_users_own_lines_and_dvcs_pointers_win(project):
    put(".gitignore", "!/data/public.csv\r\n/notes.txt")
    for name in ("data/public.csv", "data/private.csv", "data/a/b.csv.dvc", "notes.txt"):
        put(name, "")
    gitignore.update()
    files = [name for name in staged() if name.startswith(("data/", "notes"))]
    assert files == ["data/a/b.csv.dvc", "data/public.csv"]


def test_the_checkouts_file_needs_no_line(tmp_path):
    copy = Path(shutil.copy(CHECKOUT / ".gitignore", tmp_path))
    gitignore.update(tmp_path)
    assert copy.read_text() == (CHECKOUT / ".gitignore").read_text()
