"""The kinds of sample answer for themselves, so that a new one needs no edit elsewhere."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from epidg.data import kinds
from epidg.data.dataset import Identity
from epidg.data.own import OwnData, OwnSettings
from epidg.data.prepare import prepare
from epidg.data.store import Store
from epidg.networks import NETWORKS
from epidg.serving import labelled


class Texts(kinds.FileKind):
    name, form, noun, shape = "texts", "features", "text", (2,)

    def matches(self, file_name):
        return file_name.endswith(".md")

    def decode(self, content, size, levels):
        return np.array([content.read_text().count(letter) for letter in "ab"], np.float32)


def write(path, text=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def test_a_new_kind_is_found_prepared_and_named_in_a_model(project, monkeypatch):
    texts = Texts()
    monkeypatch.setitem(kinds.KINDS, "texts", texts)
    monkeypatch.setitem(kinds.FILE_KINDS, "texts", texts)
    for domain, extra in (("north", ""), ("south", "a")):
        write(f"letters/{domain}/first/1.md", "aab" + extra)
        write(f"letters/{domain}/second/1.md", "bbb" + extra)
    data = OwnData(OwnSettings(path="letters"))
    identity = data.identity()
    assert (identity.kind, identity.shape) == ("texts", [2])
    prepare(data, {"south": Path("store")}, identity.sample_kind, 0)
    assert Store(Path("store")).inputs.tolist() == [[3, 1], [1, 3]]
    assert kinds.of_model({"input_shape": [2]} | texts.model_metadata()) is texts


@pytest.mark.parametrize(
    ("kind", "shape", "network", "expected"),
    [
        ("features", [7], {"name": "mlp"}, (7,)),
        ("features", [], {"name": "mlp"}, ()),
        ("windows", [40, 3], {"name": "mlp"}, (120,)),
        ("windows", [40, 3], {"name": "conv1d"}, (40, 3)),
        ("images", [], {"name": "convnet", "image_size": 24}, (24, 24, 3)),
        ("videos", [], {"name": "mlp", "words": 10}, (50,)),
    ],
)
def test_the_shape_of_a_networks_input(kind, shape, network, expected):
    settings = NETWORKS[network["name"]].model_validate(network)
    assert Identity(kind, {}, shape=shape).input_shape(settings) == expected


def test_one_domain_of_clips_is_read_for_evaluation(project):
    write("clips/run/1.mp4")
    write("clips/walk/1.mp4")
    model = SimpleNamespace(kind=kinds.KINDS["videos"])
    assert labelled.read(model, Path("clips"), {}).domains["clips"].labels == ["run", "walk"]
