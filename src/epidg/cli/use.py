"""`epidg predict`, `embed` and `export`. They need a model's file, and no project."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import Tensor

from epidg.core.text import csv_of
from epidg.core.wording import plural
from epidg.errors import UserError
from epidg.project import find_root
from epidg.serving import embeddings, inputs, predictor
from epidg.serving import export as exporting
from epidg.training import devices
from epidg.training.models import model_file
from epidg.training.models.model import SAMPLES_WARNING


def on_device(file: Path, wanted: str) -> tuple[predictor.Predictor, str]:
    """Load a model onto a device, and return both."""
    if wanted not in ("auto", "cuda", "mps", "cpu"):
        raise UserError(f"--device {wanted}: choose auto, cuda, mps or cpu.")
    model = predictor.load(file, find_root())
    device = "cpu" if "exported" in model.metadata else devices.choose(wanted)  # as it was traced
    return model.to(device), device


class _Reading:
    """A file that cannot be read is named at once, and fails the command only at its end."""

    def __init__(
        self,
        model: Path,
        paths: list[Path],
        device: str,
        id_column: str = "",
        encoding: str = "auto",
    ) -> None:
        self.model, self._device = on_device(model, device)
        self._skipped = 0
        self._batches = inputs.batches(self.model, paths, self._skip, id_column, encoding)

    def outputs(self, function: Callable[[Tensor], Tensor]) -> Iterator[tuple[list[str], Tensor]]:
        for names, x in self._batches:
            with torch.no_grad(), devices.without_tf32():
                y = function(x.to(self._device)).float().cpu()
            finite = y.isfinite().all(1).tolist()
            for name in (name for name, good in zip(names, finite, strict=True) if not good):
                self._skip(f"{name}: the model's output is not finite. Check its values' scale.")
            if any(finite):
                yield [name for name, good in zip(names, finite, strict=True) if good], y[finite]

    def end(self) -> None:
        if self._skipped:
            raise UserError(f"{plural(self._skipped, 'input')} could not be used: see above.")

    def _skip(self, reason: str) -> None:
        self._skipped += 1
        print(f"Skipped: {reason}", file=sys.stderr)


def predict(
    model: Path,
    paths: list[Path],
    device: str,
    probabilities: bool = False,
    id_column: str = "",
    encoding: str = "auto",
) -> None:
    reading = _Reading(model, paths, device, id_column, encoding)
    header, classes = [id_column or "input", "prediction", "confidence"], reading.model.classes
    header += [f"p({name})" for name in classes] if probabilities else []
    for names, logits in reading.outputs(reading.model):
        lines = []
        predicted = reading.model.decision.classes(logits)
        for name, place, row in zip(names, predicted, logits.softmax(1).tolist(), strict=True):
            shown = [row[place], *row] if probabilities else [row[place]]
            lines.append([name, classes[place], *(f"{probability:.4f}" for probability in shown)])
        text = csv_of(header, lines)
        print(text.encode(errors="backslashreplace").decode(), end="", flush=True)
        header = []
    reading.end()


def embed(model: Path, paths: list[Path], output: Path, device: str) -> None:
    if output.resolve() in {path.resolve() for path in paths}:
        raise UserError(f"{output} is one of the inputs. Choose another name for the output.")
    reading = _Reading(model, paths, device)
    found = reading.outputs(reading.model.features)
    embeddings.write(((names, features.numpy()) for names, features in found), output)
    reading.end()


def export(model: Path, output: Path | None, features: bool) -> None:
    output = output or Path(model.with_suffix(".pt2").name)
    if output.suffix not in (".pt2", ".onnx", model.suffix):
        raise UserError(f"{output}: name a file that ends in .pt2, .onnx or .safetensors.")
    loaded = predictor.load(model, find_root())
    if output.suffix == ".safetensors":
        model_file.write_to_share(model, output)
    else:
        # With the digest, `epidg evaluate` can tell which of the project's models this was.
        loaded.metadata["weights_sha256"] = model_file.digest(model)
        exporting.export(loaded, output, features)
    if loaded.holds_samples:
        print(SAMPLES_WARNING, file=sys.stderr)
    print(output)
