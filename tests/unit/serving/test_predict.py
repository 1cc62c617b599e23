"""A model away from its project."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import blobs, command, feature_files, image_folders, put, run_here, score_rows, study
from PIL import Image

import epidg
from epidg.cli import use
from epidg.errors import UserError
from epidg.report.tables.results_table import make_table

CONVNET = {"name": "convnet", "image_size": 16, "hidden": [8], "top": [8]}
WEAK = {"steps": 3, "batch_per_domain": 4, "lr": 0.01}


@pytest.fixture
def taken_away(project, tmp_path, monkeypatch):
    def train_and_leave(**settings):
        """Leaves only `model.safetensors` and `../data`. Returns the score and its predictions."""
        study(**{"targets": "west", "train": WEAK} | settings)
        row = score_rows(run_here())[-1]
        said = pd.read_parquet(row["predictions"])
        (tmp_path / "away").mkdir()
        use.export(Path(row["model"]), tmp_path / "away/model.safetensors", features=False)
        shutil.move("data/mine", tmp_path / "data")
        monkeypatch.chdir(tmp_path / "away")
        shutil.rmtree(project)
        return row["accuracy"], said

    return train_and_leave


def predict(capsys, *paths):
    capsys.readouterr()
    use.predict(Path("model.safetensors"), list(map(Path, paths)), "cpu")
    return pd.read_csv(io.StringIO(capsys.readouterr().out), dtype={"prediction": str})


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.slow
def test_predict_on_raw_files_gives_the_accuracy_in_the_table(taken_away, frozen):
    image_folders()
    accuracy, said = taken_away(network=CONVNET | {"frozen": frozen, "crop": 0.75})
    printed = command("epidg", "predict", "model.safetensors", "../data/west", "--device", "cpu")
    rows = pd.read_csv(io.StringIO(printed))
    assert list(rows) == ["input", "prediction", "confidence"]
    assert 100 * (rows.prediction == rows.input.str.split("/").str[-2]).mean() == pytest.approx(
        accuracy
    )
    assert list(rows.confidence) == pytest.approx(list(said.confidence), abs=1e-4)
    assert [path.name for path in Path().iterdir()] == ["model.safetensors"]


@pytest.mark.slow
def test_load_embed_and_export_agree(taken_away):
    image_folders()
    _, said = taken_away(network=CONVNET, methods=["metacnn"])
    model, file = epidg.load("model.safetensors"), "../data/west/cat/0.png"
    assert model.classes == ["cat", "dog", "eel"] and not model.training
    x = torch.stack(
        [model.preprocess(i) for i in (file, Image.open(file), np.array(Image.open(file)))]
    )
    assert model(x).softmax(1).amax(1).tolist() == pytest.approx([said.confidence[0]] * 3, abs=1e-4)
    with pytest.raises(ValueError, match="as `preprocess` gives them"):
        model(torch.rand(1, 3, 16, 16))

    use.export(Path("model.safetensors"), None, features=True)
    readers = {
        "a.parquet": lambda name: np.stack(pd.read_parquet(name).embedding),
        "a.csv": lambda name: pd.read_csv(name, index_col=["input", "class", "domain"]).to_numpy(),
        "a.npz": lambda name: np.load(name)["embedding"],
        "a.npy": np.load,
    }
    for name, read in readers.items():
        source = "model.pt2" if name == "a.npy" else "model.safetensors"
        use.embed(Path(source), [Path("../data")], Path(name), "cpu")
        assert read(name).shape == (45, 8)
        assert read(name)[30] == pytest.approx(model.features(x)[0].tolist(), abs=1e-4)


@pytest.mark.parametrize("method", ["dica", "lre_svm", "d_mtae", "fusion"])
@pytest.mark.slow
def test_predictors_of_other_shapes_export_too(taken_away, method):
    feature_files()
    taken_away(methods=[method])
    use.export(Path("model.safetensors"), None, features=False)
    x = torch.tensor(blobs(2)[0])
    torch.testing.assert_close(epidg.load("model.pt2")(x), epidg.load("model.safetensors")(x))


def test_a_bad_file_is_named_and_the_others_are_predicted(taken_away, capsys):
    image_folders()
    taken_away()
    put("../data/west/cat/broken.jpg", "no image")
    Path("empty").mkdir()
    with pytest.raises(UserError, match="2 inputs could not be used"):
        predict(capsys, "../data/west", "empty")
    printed = capsys.readouterr()
    assert len(printed.out.splitlines()) == 16
    assert "broken.jpg: not an image" in printed.err and "empty holds no images" in printed.err
    with pytest.raises(UserError, match="There is no wset"):
        predict(capsys, "wset")
    with pytest.raises(UserError, match="not an epidg model"):
        epidg.load("../data/west/cat/0.png")


def test_feature_files_need_no_labels_and_are_matched_by_name(taken_away, capsys):
    def table(seed):
        features, labels = blobs(seed)
        return pd.DataFrame(features, columns=list("abcdef")).assign(label=labels)

    for seed, domain in enumerate(("north", "south", "west")):
        put(f"data/mine/{domain}.csv", table(seed).to_csv(index=False))
    _, said = taken_away(methods=["dica"])
    rows = table(2)[list("abcdef")]
    rows[list("fedcba")].assign(note="x", age=1).to_csv("shuffled.csv", sep=";", decimal=",")
    rows.to_csv("bare.csv", header=False, index=False)
    rows.assign(label="").to_csv("blank.csv", index=False)
    rows.to_parquet("rows.parquet")
    np.save("rows.npy", rows.to_numpy())
    np.savez("rows.npz", x=rows.to_numpy(), y=table(2).label)
    for file in ["../data/west.csv", *Path().glob("*.csv"), *Path().glob("rows.*")]:
        found = predict(capsys, file)
        assert list(found.prediction) == list(said.prediction), file
        assert list(found.confidence) == pytest.approx(list(said.confidence), abs=1e-3), file
    rows.rename(columns={"b": "z"}).to_csv("other.csv", index=False)
    with pytest.raises(UserError):
        predict(capsys, "other.csv")
    assert "lacks the model's feature b" in capsys.readouterr().err


def test_a_model_for_deployment_trains_on_every_domain_and_claims_no_target(project):
    feature_files()
    study(protocol="deploy", search={"space": {"train.lr": [1e-6, 0.02]}})
    results = run_here()
    assert {run.sources for run in results.plan.runs.values()} == {("north", "south", "west")}
    table, row = make_table(results), score_rows(results)[0]
    assert (table.corner, row["trial"], row["samples"]) == ("Validated on", 1, 12)
    assert table.rows[-1].cells[0].mean == pytest.approx(row["validation_accuracy"])
    assert "No domain is unseen" in table.caption
    assert f"AGG's model: {row['model']}" in table.notes
