"""Nothing of the data leaves with a model unless the user says so, and damage is noticed."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import command, feature_files, put, run_here, score_rows, stamps, study
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC, LinearSVC

import epidg
from epidg.cli import deploy, use
from epidg.cli.track import track_all
from epidg.cli.use import evaluate
from epidg.cli.verify import verify_all
from epidg.core.files import sha256
from epidg.errors import UserError
from epidg.methods import estimator
from epidg.methods.stored_samples import holds_samples

NEIGHBOURS = {"method": "sklearn", "estimator": "sklearn.neighbors.KNeighborsClassifier"}
LINEAR = {"method": "sklearn", "estimator": "sklearn.svm.LinearSVC"}
X = torch.linspace(-2, 2, 24).view(4, 6)


@pytest.fixture(autouse=True)
def in_this_process(project, monkeypatch, tmp_path):
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "dvc"))
    monkeypatch.setattr(estimator, "TRUSTED", set(estimator.TRUSTED))
    monkeypatch.setattr(deploy, "launch", lambda name, *flags: run_here(name))


def trained(**methods):
    """The model's file of each method."""
    feature_files()
    study(targets="west", methods=methods)
    return {row["method"]: Path(row["model"]) for row in score_rows(run_here())}


def as_of_the_last_release(file):
    """Give a run the file that it would have had: with the samples' hashes, and no checksum."""
    metadata = json.loads(safe_open(file, "pt").metadata()["epidg"])
    del metadata["checksum"], metadata["holds_samples"]
    state = {name: tensor.clone() for name, tensor in load_file(file).items()}
    before = sha256(file)
    state["hashes_of_the_sources"] = torch.arange(120)
    save_file(state, file, {"epidg": json.dumps(metadata)})
    for record in Path("results").rglob("*.json"):
        record.write_text(record.read_text().replace(before, sha256(file)))


def zero_the_middle(file):
    content = bytearray(file.read_bytes())
    start = 8 + int.from_bytes(content[:8], "little") if file.suffix == ".safetensors" else 0
    middle = (start + len(content)) // 2
    content[middle : middle + 100] = bytes(100)
    file.write_bytes(content)


@pytest.mark.slow
def test_a_deployed_mlp_has_the_same_size_from_300_rows_and_from_30000():
    sizes, metadata = [], []
    for rows in (100, 10_000):
        feature_files(rows=rows)
        study()
        deploy.deploy("mine", "agg", file := Path(f"{rows}.safetensors"))
        sizes.append(file.stat().st_size)
        metadata.append(json.loads(safe_open(file, "pt").metadata()["epidg"]))
    assert sizes[0] == sizes[1]
    assert metadata[0].pop("checksum") != metadata[1].pop("checksum")
    assert metadata[0] == metadata[1]


@pytest.mark.slow
def test_git_does_not_take_what_the_project_remembers_of_the_samples():
    trained(agg={})
    Path(".gitignore").unlink()
    assert list(Path("data/trained_on").glob("*.npz"))
    subprocess.run(["git", "add", "--all"], check=True)
    assert not subprocess.check_output(["git", "ls-files", "data/trained_on"])


@pytest.mark.slow
def test_an_earlier_model_opens_and_loses_its_hashes_when_it_leaves(capsys):
    file = trained(agg={})["agg"]
    expected = epidg.load(file)(X)
    as_of_the_last_release(file)
    shutil.rmtree("data/trained_on")
    shutil.rmtree("data/prepared")
    use.export(file, Path("out.safetensors"), False)
    assert "hashes_of_the_sources" in load_file(file)
    assert load_file("out.safetensors").keys() == epidg.load(file).core.state_dict().keys()
    assert torch.equal(epidg.load("out.safetensors")(X), expected)
    evaluate(Path("out.safetensors"), Path("data/mine"), "cpu", {})
    assert "on 60 of the 60 samples of north" in capsys.readouterr().err

    command("dvc", "add", file)  # as the release's `epidg track` did
    track_all()
    file.unlink()
    command("dvc", "checkout")
    assert "hashes_of_the_sources" not in load_file(file)
    assert torch.equal(epidg.load(file)(X), expected) and verify_all(["mine"], 0)
    zero_the_middle(file)
    assert not verify_all(["mine"], 0)


@pytest.mark.slow
def test_a_model_that_is_its_rows_is_tracked_only_when_named(capsys):
    holding = {
        "dica": {},
        "lre_svm": {"rounds": 0},
        "near": NEIGHBOURS,
        "old": NEIGHBOURS | {"params": {"p": 1}},
    }
    files = trained(**holding, linear=LINEAR, agg={})
    as_of_the_last_release(files["old"])

    def tracked():
        return {name for name, file in files.items() if Path(f"{file}.dvc") in stamps("*.dvc")}

    track_all()
    assert tracked() == {"linear", "agg"}
    assert "epidg track results/mine/weights/dica\n" in capsys.readouterr().out
    track_all([files["near"], Path("results/mine/weights/dica")])
    assert tracked() == {"linear", "agg", "near", "dica"}
    with pytest.raises(UserError, match="elsewhere is not a finished run's model"):
        track_all([Path("elsewhere")])
    for name, file in files.items():
        use.export(file, Path("out.safetensors"), False)
        assert ("holds its training samples" in capsys.readouterr().err) == (name in holding)
    for name in ("near", "linear"):
        deploy.deploy("mine", name, Path("out.safetensors"))
        assert ("holds its training samples" in capsys.readouterr().out) == (name in holding)


class Memorizing:
    def __init__(self, kept):
        self.kept = kept

    def fit(self, x, y):
        self.memory_ = self.kept(x)
        return self


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("classifier", "holds"),
    [
        (SVC(), True),
        (GaussianProcessClassifier(optimizer=None), True),
        (LabelSpreading(), True),
        (BaggingClassifier(KNeighborsClassifier(), 2, max_features=3), True),
        (make_pipeline(StandardScaler(), Nystroem(n_components=9), LinearSVC()), True),
        (Memorizing(lambda x: {"some": x[::7].astype(float)}), True),
        (Memorizing(lambda x: x[:5].tolist()), True),
        (Memorizing(lambda x: 2 * x[:, :3]), True),
        (Memorizing(lambda x: x.mean(0)), False),
        (LogisticRegression(), False),
        (GaussianNB(), False),
        (MLPClassifier(max_iter=2), False),
        (RandomForestClassifier(3), False),
    ],
)
def test_an_estimator_is_judged_by_what_it_keeps(classifier, holds):
    x, y = np.random.default_rng(0).normal(size=(80, 6)).astype("f4"), np.arange(80) % 2
    assert holds_samples(classifier.fit(x, y), x) == holds


def test_a_damaged_file_is_called_damaged():
    files = trained(agg={}, linear=LINEAR, old=NEIGHBOURS)
    as_of_the_last_release(files["old"])
    use.export(files["agg"], program := Path("program.pt2"), False)
    renamed = put("renamed.safetensors", files["agg"].read_bytes().replace(b"north", b"nerth"))
    for file in (*files.values(), program):
        zero_the_middle(file)
    for file in (*files.values(), program, renamed):
        with pytest.raises(UserError, match=f"{file.name}: this file is damaged"):
            epidg.load(file)
