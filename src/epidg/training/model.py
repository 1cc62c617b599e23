"""A trained model and its file, which holds all that is needed to use it, and no code."""

import json
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from epidg.data.splits import Split
from epidg.errors import UserError
from epidg.files import FORMAT, Json, atomic, parse_json
from epidg.methods import METHODS
from epidg.networks import NETWORKS, Network
from epidg.networks.factory import Factory, backbone
from epidg.training.loop import Trained


class Model(nn.Module):
    """Takes samples as they are stored: N x H x W x 3 bytes, or N rows of features."""

    def __init__(
        self,
        about: Json,
        factory: Factory,
        preprocess: nn.Module,
        network: Network,
        partners: nn.ModuleList,
    ) -> None:
        super().__init__()
        self.about, self.factory = about, factory
        self.backbone: nn.Module = nn.Identity()
        if factory.settings.frozen:
            self.backbone = backbone(factory.settings, about["input_shape"], factory.pretrained)
        self.preprocess = preprocess
        self.network = network
        self.partners = partners  # the domain-specific networks, which predict nothing here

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


def assemble(trained: Trained, name: str, split: Split) -> Model:
    factory, method = trained.factory, trained.method
    about = {
        "method": name,
        "settings": method.settings.model_dump(mode="json"),
        "network": factory.settings.model_dump(mode="json"),
        "input_shape": split.train[0].store.about.get("input_shape", list(factory.shape)),
        "shape": list(factory.shape),
        "sources": split.domains,
        "classes": split.classes,
        "partners": len(method.partners()),
    }
    return Model(about, factory, trained.preprocess, method.network, method.partners()).eval()


def save(model: Model, path: Path) -> None:
    state = {key: value.cpu().contiguous() for key, value in model.state_dict().items()}
    with atomic(path) as partial:
        # One key only: safetensors writes several in random order, and the bytes must repeat.
        save_file(state, partial, {"epidg": json.dumps({"format": FORMAT, **model.about})})
        partial.chmod(path.parent.stat().st_mode & 0o666)  # safetensors makes it private


def load(path: Path, with_partners: bool = False) -> Model:
    try:
        with safe_open(path, "pt") as file:
            about = parse_json((file.metadata() or {})["epidg"], path)
            keys = [key for key in file.offset_keys() if with_partners or "partners." not in key]
            state = {key: file.get_tensor(key) for key in keys}
    except (SafetensorError, OSError, KeyError):
        raise UserError(
            f"{path} is missing, damaged or not an epidg model. Restore it from a copy, or "
            "delete it: it is trained again when it is needed."
        ) from None
    kind = METHODS[about["method"]]
    network = NETWORKS[about["network"]["name"]].model_validate(about["network"])
    classes = [len(head) for head in about["classes"]]
    factory = Factory(network, about["shape"], classes, len(about["sources"]))
    predictor = kind.predictor(kind.Settings.model_validate(about["settings"]), factory)
    partners = nn.ModuleList(factory.network() for _ in range(about["partners"] * with_partners))
    model = Model(about, factory, factory.input(), predictor, partners)
    model.load_state_dict(state)
    return model.eval()
