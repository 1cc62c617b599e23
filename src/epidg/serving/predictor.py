"""`epidg.load`: a model file as a plain module, with its preprocessing and its class names."""

import json
import zipfile
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from epidg.core.errors import UserError
from epidg.core.files import FORMAT, Json, atomic, parse_json
from epidg.core.own_code import OwnCode
from epidg.data import images
from epidg.data.samples import kind_of
from epidg.training import model

_ABOUT = "epidg.json"  # inside an export


class Predictor(nn.Module):
    """logits = predictor(torch.stack([predictor.preprocess(image) for image in images]))"""

    def __init__(self, core: nn.Module, about: Json) -> None:
        super().__init__()
        self.core, self.about = core, about
        self.shape: tuple[int, ...] = tuple(about["input_shape"])  # of one preprocessed sample
        self.classes: list[str] = list(about["classes"][0].values())  # in the order of the logits

    @property
    def takes_images(self) -> bool:
        return kind_of(self.shape) == "images"

    def preprocess(self, sample: Any) -> Tensor:
        """An image (a path, a PIL image or an array) as H x W x 3 bytes; or a row of features.

        Normalisation is inside the module.
        """
        if not self.takes_images:
            return torch.as_tensor(np.asarray(sample, np.float32))
        network = self.about["network"]
        crop = None if network.get("crop", "none") == "none" else network["crop"]
        framing = images.Framing(self.shape[0], crop, network.get("interpolation", "bilinear"))
        try:
            return torch.tensor(
                images.decode(Path(sample) if isinstance(sample, str) else sample, framing)
            )
        except images.BadImage as problem:
            name = sample if isinstance(sample, str | Path) else "The image"
            raise UserError(f"{name}: {problem}.") from None

    def forward(self, x: Tensor) -> Tensor:
        """The logits."""
        if len(self.about["classes"]) > 1:
            raise UserError(
                "This model has a head for each source, so it has no one set of classes. "
                "Use its features: `epidg embed`."
            )
        return self._output("logits", x)

    def features(self, x: Tensor) -> Tensor:
        """What the classifier is given."""
        return self._output("features", x)

    def train(self, mode: bool = True) -> Self:
        """An export has no modes."""
        return self if "exported" in self.about else super().train(mode)

    def _output(self, wanted: str, x: Tensor) -> Tensor:
        if tuple(x.shape[1:]) != self.shape:
            raise ValueError(
                f"Expected a batch of samples of shape {self.shape}, as `preprocess` gives them, "
                f"but got {tuple(x.shape)}."
            )
        if self.about.get("exported", wanted) != wanted:
            flag = "with" if wanted == "features" else "without"
            raise UserError(f"This export gives no {wanted}. Export the model {flag} --features.")
        core = self.core
        y: Tensor = (
            core.features(x) if wanted == "features" and isinstance(core, model.Model) else core(x)
        )
        return y


def load(path: Path, project: Path | None = None) -> Predictor:
    """`project` is where to find the code of an architecture of your own."""
    if path.suffix.lower() != ".pt2":
        core = model.load(path, code=OwnCode(project=project) if project else None)
        return Predictor(core, core.about).eval()
    extras = {_ABOUT: ""}
    if not zipfile.is_zipfile(path):
        raise UserError(f"{path} is missing or damaged. Check the path, or export the model again.")
    try:
        program = torch.export.load(path, extra_files=extras)
    except Exception as error:  # another version of PyTorch can fail in any way
        raise UserError(f"{path} cannot be loaded ({error!s:.200}). Export it again.") from None
    return Predictor(program.module(), parse_json(extras[_ABOUT], path))


def export(predictor: Predictor, path: Path, features: bool = False) -> None:
    """As a `torch.export` program that takes any number of preprocessed samples."""
    if "exported" in predictor.about:
        raise UserError("That is an export already. Give the .safetensors file.")
    module = _Features(predictor) if features else predictor
    kind = torch.uint8 if predictor.takes_images else torch.float32
    example = torch.ones(2, *predictor.shape, dtype=kind)
    with torch.no_grad():
        module(example)  # so that our own errors come as they are
    try:
        program = torch.export.export(
            module, (example,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},)
        )
    except Exception as error:
        raise UserError(
            f"torch.export cannot trace this network: {error!s:.300}\n"
            "Its forward pass must not branch on the data, or fix the size of the batch."
        ) from None
    about = {"format": FORMAT, **predictor.about, "exported": "features" if features else "logits"}
    with atomic(path) as partial, partial.open("wb") as file:
        torch.export.save(program, file, extra_files={_ABOUT: json.dumps(about)})


class _Features(nn.Module):
    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        self.predictor = predictor

    def forward(self, x: Tensor) -> Tensor:
        return self.predictor.features(x)
