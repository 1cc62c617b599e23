"""`epidg.load`: a model file as a plain module, with its preprocessing and its class names."""

import math
import zipfile
import zlib
from collections.abc import Callable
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
from epidg.training.inference import predicting
from epidg.training.models import model, model_file

if TYPE_CHECKING:
    import pandas as pd

METADATA = "epidg.json"  # the name of the metadata inside a .pt2 export


class Predictor(nn.Module):
    """A trained model that takes raw samples. Use `predict`, or call it for a batch's logits.

    A batch is made like `torch.stack([model.preprocess(image) for image in images])`.
    """

    def __init__(self, core: nn.Module, metadata: Json) -> None:
        """Wrap a loaded or exported module, whose input and classes `metadata` describes."""
        super().__init__()
        self.core, self.metadata = core, metadata
        self.schema = InputSchema.from_json(metadata)
        self.kind = kinds.of_model(metadata)
        self.shape = self.schema.shape  # of one preprocessed sample
        self.classes: list[str] = list(metadata["classes"][0].values())  # in the logits' order
        self.decision = Decision(**metadata.get("decision", {}))

    @property
    def holds_samples(self) -> bool:
        """Whether the model's file holds training samples, as with nearest neighbours."""
        if isinstance(self.core, model.Model):
            return self.core.holds_samples
        return bool(self.metadata.get("holds_samples"))

    @property
    def positive(self) -> str | None:
        """The name of the positive class, or None if there are not exactly two classes."""
        return self.classes[self.decision.positive] if len(self.classes) == 2 else None

    @property
    def threshold(self) -> float | None:
        """The probability of the positive class above which `predict` answers with that class."""
        return self.decision.threshold if len(self.classes) == 2 else None

    @threshold.setter
    def threshold(self, value: float) -> None:
        """Set the threshold, which must lie between 0 and 1, for a model of two classes."""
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
        """Return the logits for a batch from `preprocess`, in the order of `classes`."""
        if len(self.metadata["classes"]) > 1:
            raise UserError(
                "This model has a head for each source, so it has no one set of classes. "
                "Use its features: `epidg embed`."
            )
        return self._output("logits", x)

    def features(self, samples: Any) -> Tensor:
        """Return the features that the classifier is given, with a row for each sample.

        `samples` is whatever `predict` takes, and the result is then on the CPU, without gradient.
        A tensor is taken as a batch from `preprocess`, and keeps its device and its gradient.
        """
        if isinstance(samples, Tensor):
            return self._output("features", samples)
        return self._run_in_batches(self.features, samples)

    def predict_proba(self, samples: Any) -> "pd.DataFrame":
        """Return each sample's probabilities, with a column for each class.

        `samples` is a DataFrame, an array, a sparse matrix or a list. A DataFrame's columns are
        matched by name, and those that are not features are ignored.
        """
        import pandas as pd

        index = samples.index if isinstance(samples, pd.DataFrame) else None
        return pd.DataFrame(
            self._run_in_batches(self, samples).softmax(1).numpy(), index, self.classes
        )

    def predict(self, samples: Any) -> "pd.Series[Any]":
        """Return each sample's predicted class. It takes what `predict_proba` takes.

        Classes that are numbers are returned as numbers. With two classes, `threshold` decides.
        """
        import pandas as pd

        index = samples.index if isinstance(samples, pd.DataFrame) else None
        labels = pd.Series(_as_labels(self.classes))
        predicted = labels.iloc[self.decision.classes(self._run_in_batches(self, samples))]
        return pd.Series(predicted.array, index, name="prediction")

    def _run_in_batches(self, function: Callable[[Tensor], Tensor], samples: Any) -> Tensor:
        """Preprocess raw samples, apply `function` batch by batch, and join the results."""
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
        with predicting(device):
            outputs = [function(x.to(device)).float().cpu() for x in batches if len(x)]
            if outputs:
                return torch.cat(outputs)
            # With no samples, a made-up one tells how many columns the empty result has.
            dtype = torch.uint8 if self.kind.form == "images" else torch.float32
            made_up = torch.ones(1, *self.shape, dtype=dtype, device=device)
            return function(made_up).float().cpu()[:0]

    def train(self, mode: bool = True) -> Self:
        """Switch between training and eval mode. An exported model stays as it is."""
        return self if "exported" in self.metadata else super().train(mode)

    def _output(self, wanted: str, x: Tensor) -> Tensor:
        """Return the `logits` or the `features` of a batch, after checking its shape."""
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
    """Return the class names as numbers or booleans, unless that changes one, like `007`."""
    values = typed(classes)
    is_exact = all(
        str(value).lower() == name.lower() for value, name in zip(values, classes, strict=True)
    )
    are_plain = all(isinstance(value, int | float) and math.isfinite(value) for value in values)
    return list(values) if is_exact and are_plain else list(classes)


def load(path: Path, project: Path | None = None) -> Predictor:
    """Load a .safetensors or .pt2 model. `project` is the folder with any code of your own."""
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
    """Return a project's own code, and trust the checkouts and packages that its studies name.

    A model's file alone can never make epidg run other code.
    """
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
