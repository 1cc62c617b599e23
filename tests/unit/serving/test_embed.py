"""`epidg embed` and `model.features`."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from helpers import feature_files, patients, run_here, study

import epidg
from epidg.cli import use
from epidg.serving.origins import of_file


def trained(**settings):
    study(**settings)
    results = run_here()
    return results.records.weights(next(iter(results.plan.runs.values())))


def test_a_tables_rows_keep_their_class_and_domain(project):
    table = pd.DataFrame(patients())
    label = table.columns[-1]
    table.to_csv("all.csv", index=False)
    dataset = {"path": "all.csv", "columns": {"label": label, "domain": "hospital"}}
    file = trained(dataset=dataset, targets="site1")
    use.embed(file, [Path("all.csv")], Path("out.parquet"), "cpu")
    written = pd.read_parquet("out.parquet")
    assert list(written.domain) == list(table.hospital)
    assert list(written["class"]) == list(table[label].astype(str))

    model = epidg.load(file)
    features = model.features(table)
    np.testing.assert_allclose(features, np.stack(written.embedding), atol=1e-5)
    rows = table[:3].to_dict("records")
    batch = torch.stack([model.preprocess(row) for row in rows])
    torch.testing.assert_close(model.features(rows), features[:3])
    torch.testing.assert_close(model.features(batch), features[:3])
    assert model.features(batch).requires_grad and not features.requires_grad
    assert model.features(table[:0]).shape == (0, 16) and model.predict(table[:0]).empty

    table.drop(columns=[label, "hospital"]).to_csv("new.csv", index=False)
    use.embed(file, [Path("new.csv")], Path("out.csv"), "cpu")
    assert list(pd.read_csv("out.csv").columns[:2]) == ["input", "f0"]
    use.embed(file, [Path("new.csv"), Path("all.csv")], Path("out.npz"), "cpu")
    assert list(np.load("out.npz")["domain"]) == [""] * len(table) + list(table.hospital)


def test_a_labelled_file_is_its_own_domain(project):
    west = feature_files() / "west.npz"
    use.embed(trained(targets="west"), [west], Path("out.csv"), "cpu")
    written = pd.read_csv("out.csv")
    assert set(written.domain) == {"west"}
    assert list(written["class"]) == list(np.load(west)["labels"])


def test_only_class_folders_give_an_image_a_class(tmp_path):
    def origin(file, given):
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        return of_file(tmp_path / file, tmp_path / given, ("cat", "dog"))[1:]

    assert origin("data/west/Cat/0.png", "data") == ("Cat", "west")
    assert origin("data/west/eel/0.png", "data/west") == ("eel", "west")
    assert origin("data/east/test/dog/0.png", "data") == ("dog", "east")
    assert origin("data/west/Cat/0.png", "data/west/Cat") == ("Cat", "")
    assert origin("data/west/Cat/0.png", "data/west/Cat/0.png") == ("Cat", "")
    assert origin("data/west/new/0.png", "data/west/new") == ("", "")
    assert origin("photos/2024/may/0.png", "photos") == ("", "")
