"""A trained model and its file, which holds all that is needed to use it, and no code."""

import json
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from epidg.data.splits import Split
from epidg.errors import UserError
from epidg.files import FORMAT, Json, atomic, parse_json
from epidg.networks import NETWORKS, Network
from epidg.networks.factory import Factory, backbone
from epidg.training.loop import Trained


class Model(nn.Module):
    """Takes samples as they are stored: N x H x W x 3 bytes, or N rows of features."""

    def __init__(self, about: Json, frozen: nn.Module, preprocess: nn.Module, network: Network):
        super().__init__()
        self.about = about
        self.backbone = frozen  # the identity, unless the network was frozen
        self.preprocess = preprocess
        self.network = network

    @property
    def classes(self) -> list[str]:
        """Their names, in the order of the logits."""
        return list(self.about["classes"][0].values())

    def forward(self, x: Tensor) -> Tensor:
        return self.top(self.backbone(x))

    def top(self, x: Tensor) -> Tensor:
        """The logits, from what training was given: samples, or a frozen network's features."""
        logits: Tensor = self.network(self.preprocess(x))
        return logits


def assemble(trained: Trained, method: str, split: Split) -> Model:
    factory = trained.factory
    network = factory.settings
    about = {
        "method": method,
        "network": network.model_dump(mode="json"),
        "input_shape": split.train[0].store.about.get("input_shape", list(factory.shape)),
        "shape": list(factory.shape),
        "sources": split.domains,
        "classes": split.classes,
    }
    frozen = _backbone(factory, about["input_shape"])
    return Model(about, frozen, trained.preprocess, trained.method.network).eval()


def save(model: Model, path: Path) -> None:
    state = {key: value.cpu().contiguous() for key, value in model.state_dict().items()}
    with atomic(path) as partial:
        # One key only: safetensors writes several in random order, and the bytes must repeat.
        save_file(state, partial, {"epidg": json.dumps({"format": FORMAT, **model.about})})
        partial.chmod(path.parent.stat().st_mode & 0o666)  # safetensors makes it private


def load(path: Path) -> Model:
    try:
        with safe_open(path, "pt") as file:
            about = parse_json((file.metadata() or {})["epidg"], path)
        state = load_file(path)
    except (SafetensorError, OSError, KeyError):
        raise UserError(
            f"{path} is missing, damaged or not an epidg model. Restore it from a copy, or "
            "delete it: it is trained again when it is needed."
        ) from None
    network = NETWORKS[about["network"]["name"]].model_validate(about["network"])
    classes = [len(head) for head in about["classes"]]
    factory = Factory(network, about["shape"], classes, len(about["sources"]))
    model = Model(
        about, _backbone(factory, about["input_shape"]), factory.input(), factory.network()
    )
    model.load_state_dict(state)
    return model.eval()


def _backbone(factory: Factory, input_shape: list[int]) -> nn.Module:
    if not factory.settings.frozen:
        return nn.Identity()
    return backbone(factory.settings, input_shape, factory.pretrained)
