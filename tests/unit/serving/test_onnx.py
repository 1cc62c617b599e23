"""An exported model gives the same answers under onnxruntime."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import image_folders, patient_study, patients, run_here, score_rows, study

import epidg
from epidg.cli import use

pytestmark = pytest.mark.slow


def exported():
    file = score_rows(run_here())[0]["model"]
    use.export(Path(file), Path("model.onnx"), features=False)
    return epidg.load(file), onnxruntime.InferenceSession("model.onnx")


def test_an_image_model(project):
    files = sorted(image_folders().rglob("*.png"))[:7]
    study(network={"name": "convnet", "image_size": 16, "hidden": [8]}, targets="west")
    model, session = exported()
    x = torch.stack([model.preprocess(file) for file in files])
    [logits] = session.run(["logits"], {"samples": x.numpy()})
    np.testing.assert_allclose(logits, model(x).detach(), atol=1e-4)


@pytest.mark.parametrize("method", ["erm", "boosting"])
def test_a_table_with_gaps_and_categories_from_the_files_metadata_alone(project, method):
    patient_study(patients(), targets="site0", methods=[method])
    model, session = exported()
    new = patients([40], seed=1).assign(smoker=["yes", "no", "cigars", None] * 10)
    metadata = json.loads(session.get_modelmeta().custom_metadata_map["epidg"])
    rows = new[metadata["feature_names"]].copy()
    for column, codes in metadata["categories"].items():
        rows[rows.columns[int(column)]] = rows.iloc[:, int(column)].map(codes)
    [logits] = session.run(None, {"samples": rows.to_numpy("float32")})
    assert rows.pressure.isna().any()
    np.testing.assert_allclose(torch.tensor(logits).softmax(1), model.predict_proba(new), atol=1e-4)


def test_weights_too_large_for_one_file_go_beside_it(project, monkeypatch):
    monkeypatch.setattr("torch.onnx._internal.exporter._onnx_program._LARGE_MODEL_THRESHOLD", 1000)
    file = min(image_folders().rglob("*.png"))
    study(targets="west")
    model, session = exported()
    assert Path("model.onnx.data").stat().st_size > Path("model.onnx").stat().st_size / 2
    x = model.preprocess(file)[None]
    np.testing.assert_allclose(
        session.run(None, {"samples": x.numpy()})[0], model(x).detach(), atol=1e-4
    )
