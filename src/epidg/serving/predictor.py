"""`epidg.load`: a model file as a plain module, with its preprocessing and its class names."""

import math
import zipfile
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import torch
from torch import Tensor, nn

from epidg.core.files import Json, parse_json
from epidg.core.own_code import OwnCode
from epidg.data import images, kinds
from epidg.data.input_schema import InputSchema
from epidg.data.samples import BadSample
from epidg.errors import UserError
from epidg.methods import estimator
from epidg.metrics.decision import Decision
from epidg.project import STUDIES
from epidg.serving import rows
from epidg.settings import Document, keyword, typed
from epidg.training.devices import without_tf32
from epidg.training.models import model, model_file

if TYPE_CHECKING:
    import pandas as pd

METADATA = "epidg.json"  # inside an export


class Predictor(nn.Module):
    """logits = predictor(torch.stack([predictor.preprocess(image) for image in images]))"""

    def __init__(self, core: nn.Module, metadata: Json) -> None:
        super().__init__()
        self.core, self.metadata = core, metadata
        self.schema = InputSchema.from_json(metadata)
        self.kind = kinds.of_model(metadata)
        self.shape = self.schema.shape  # of one preprocessed sample
        self.classes: list[str] = list(
            metadata["classes"][0].values()
        )  # in the order of the logits
        self.decision = Decision(**metadata.get("decision", {}))

    @property
    def holds_samples(self) -> bool:
        """Whether whoever has the model has training samples too, as with nearest neighbours."""
        if isinstance(self.core, model.Model):
            return self.core.holds_samples
        return bool(self.metadata.get("holds_samples"))

    @property
    def positive(self) -> str | None:
        """The positive class, if there are two."""
        return self.classes[self.decision.positive] if len(self.classes) == 2 else None

    @property
    def threshold(self) -> float | None:
        """The probability of the positive class above which `predict` answers with that class."""
        return self.decision.threshold if len(self.classes) == 2 else None

    @threshold.setter
    def threshold(self, value: float) -> None:
        if len(self.classes) != 2 or not 0 < value < 1:
            raise UserError("A threshold lies between 0 and 1, and needs a model of two classes.")
        self.decision = replace(self.decision, threshold=value)

    def preprocess(self, sample: Any) -> Tensor:
        """Turn an image (a path, a PIL image or an array), a clip's path or a row into a tensor.

        A Series or a dict is matched by its names. Scaling and filling gaps are inside the module.
        """
        if not isinstance(self.kind, kinds.FileKind):
            return rows.of_one(sample, self.schema)
        network = self.metadata["network"]
        crop = None if network.get("crop", "none") == "none" else network["crop"]
        framing = images.Framing(self.shape[0], crop, network.get("interpolation", "bilinear"))
        source = Path(sample) if isinstance(sample, str) else sample
        try:
            values = torch.tensor(self.kind.decode(source, framing, self.schema.levels))
        except BadSample as problem:
            name = sample if isinstance(sample, str | Path) else f"The {self.kind.noun}"
            raise UserError(f"{name}: {problem}.") from None
        return values if self.kind.form == "images" else values.float().reshape(self.shape)

    def forward(self, x: Tensor) -> Tensor:
        """The logits."""
        if len(self.metadata["classes"]) > 1:
            raise UserError(
                "This model has a head for each source, so it has no one set of classes. "
                "Use its features: `epidg embed`."
            )
        return self._output("logits", x)

    def features(self, x: Tensor) -> Tensor:
        """What the classifier is given."""
        return self._output("features", x)

    def predict_proba(self, samples: Any) -> "pd.DataFrame":
        """A column for each class. `samples` is a DataFrame, an array, a sparse matrix or a list.

        A DataFrame's columns are matched by name, and those that are no features are passed over.
        """
        import pandas as pd

        index = samples.index if isinstance(samples, pd.DataFrame) else None
        return pd.DataFrame(self._logits(samples).softmax(1).numpy(), index, self.classes)

    def predict(self, samples: Any) -> "pd.Series[Any]":
        """Return each sample's class, as a number if it is one. Of two, `threshold` decides."""
        import pandas as pd

        index = samples.index if isinstance(samples, pd.DataFrame) else None
        labels = pd.Series(_as_labels(self.classes))
        predicted = labels.iloc[self.decision.classes(self._logits(samples))]
        return pd.Series(predicted.array, index, name="prediction")

    @torch.no_grad()
    @without_tf32()
    def _logits(self, samples: Any) -> Tensor:
        import pandas as pd

        if isinstance(samples, pd.DataFrame) and self.kind.form != "images":
            batches = iter(rows.of_dataframe(samples, self.schema).split(1024))
        elif hasattr(samples, "tocsr"):
            matrix, starts = samples.tocsr(), range(0, samples.shape[0], 1024)
            batches = (rows.of_sparse(matrix[n : n + 1024], self.schema) for n in starts)
        else:
            listed = list(samples)
            starts = range(0, len(listed), 32)
            batches = (torch.stack(list(map(self.preprocess, listed[n : n + 32]))) for n in starts)
        device = next(iter(self.buffers()), torch.zeros(())).device
        logits = [self(x.to(device)).float().cpu() for x in batches if len(x)]
        return torch.cat(logits) if logits else torch.empty(0, len(self.classes))

    def train(self, mode: bool = True) -> Self:
        """An export has no modes."""
        return self if "exported" in self.metadata else super().train(mode)

    def _output(self, wanted: str, x: Tensor) -> Tensor:
        if tuple(x.shape[1:]) != self.shape:
            raise ValueError(
                f"Expected a batch of samples of shape {self.shape}, as `preprocess` gives them, "
                f"but got {tuple(x.shape)}."
            )
        if self.metadata.get("exported", wanted) != wanted:
            flag = "with" if wanted == "features" else "without"
            raise UserError(f"This export gives no {wanted}. Export the model {flag} --features.")
        core = self.core
        y: Tensor = (
            core.features(x) if wanted == "features" and isinstance(core, model.Model) else core(x)
        )
        return y


def _as_labels(classes: list[str]) -> list[Any]:
    """Return the classes as numbers or truth values, unless one is spelt like `007`."""
    values = typed(classes)
    is_exact = all(
        str(value).lower() == name.lower() for value, name in zip(values, classes, strict=True)
    )
    are_plain = all(isinstance(value, int | float) and math.isfinite(value) for value in values)
    return list(values) if is_exact and are_plain else list(classes)


def load(path: Path, project: Path | None = None) -> Predictor:
    """`project` is where to find the code of an architecture of your own."""
    if path.suffix.lower() == ".onnx":
        raise UserError(f"{path} is for onnxruntime. Give epidg the .safetensors or .pt2 file.")
    if path.suffix.lower() != ".pt2":
        core = model.load(path, code=_code_of(project) if project else None)
        return Predictor(core, core.metadata).eval()
    extras = {METADATA: ""}
    if not zipfile.is_zipfile(path):
        raise UserError(f"{path} is missing or damaged. Check the path, or export the model again.")
    try:
        with zipfile.ZipFile(path) as archive:
            is_damaged = archive.testzip() is not None
    except (zipfile.BadZipFile, zlib.error):
        is_damaged = True
    if is_damaged:
        raise model_file.Damaged(path)
    try:
        program = torch.export.load(path, extra_files=extras)
    except Exception as error:  # another version of PyTorch can fail in any way
        raise UserError(f"{path} cannot be loaded ({error!s:.200}). Export it again.") from None
    return Predictor(program.module(), parse_json(extras[METADATA], path))


def _code_of(project: Path) -> OwnCode:
    """Allow the checkouts and packages that its studies name. A model's file allows nothing."""
    code = OwnCode(project=project)
    for file in sorted((project / STUDIES).glob("*.y*ml")):
        with suppress(UserError, AttributeError):  # a broken study, or a plain list of methods
            parts = {keyword(key): value for key, value in Document(file).content.items()}
            for entry in filter(None, parts.get("methods", {}).values()):
                places = (value for key, value in entry.items() if keyword(key) == "checkout")
                code.checkouts |= dict.fromkeys(map(str, places))
                paths = (str(value) for key, value in entry.items() if keyword(key) == "estimator")
                estimator.TRUSTED.update(path.partition(".")[0] for path in paths)
    return code
