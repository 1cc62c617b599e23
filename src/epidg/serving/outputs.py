"""Run a saved model on files, for `epidg predict` and `epidg embed`."""

from collections.abc import Callable, Iterator
from itertools import compress
from pathlib import Path

import torch
from torch import Tensor

from epidg.core.wording import plural
from epidg.errors import UserError
from epidg.project import find_root
from epidg.serving import inputs, predictor
from epidg.serving.origins import Origin
from epidg.training import devices
from epidg.training.inference import predicting


def on_device(file: Path, wanted: str) -> tuple[predictor.Predictor, str]:
    """Load a model onto the wanted device, such as `auto`. Return it and the device's name."""
    if wanted not in ("auto", "cuda", "mps", "cpu"):
        raise UserError(f"--device {wanted}: choose auto, cuda, mps or cpu.")
    model = predictor.load(file, find_root())
    device = "cpu" if "exported" in model.metadata else devices.choose(wanted)  # as it was traced
    return model.to(device), device


class ModelOnFiles:
    """A model and its input files. A bad file is reported at once, and `end` then raises."""

    def __init__(
        self,
        model: Path,
        paths: list[Path],
        device: str,
        say: Callable[[str], None],
        id_column: str = "",
        encoding: str = "auto",
    ) -> None:
        """Load the model onto a device. `say` is called with a line for each skipped input."""
        self.model, self._device = on_device(model, device)
        self._say, self._skipped = say, 0
        self._batches = inputs.batches(self.model, paths, self._skip, id_column, encoding)

    def outputs(
        self, function: Callable[[Tensor], Tensor]
    ) -> Iterator[tuple[list[Origin], Tensor]]:
        """Apply `function` to the input files batch by batch, and yield (origins, outputs).

        An origin is a sample's name, class and domain. The outputs are logits or features, for
        example. A sample whose output is not finite is reported and skipped.
        """
        for origins, x in self._batches:
            with predicting(torch.device(self._device)):
                y = function(x.to(self._device)).float().cpu()
            finite = y.isfinite().all(1).tolist()
            for origin, is_finite in zip(origins, finite, strict=True):
                if not is_finite:
                    self._skip(
                        f"{origin.name}: the model's output is not finite. Check its values' scale."
                    )
            if any(finite):
                yield list(compress(origins, finite)), y[finite]

    def end(self) -> None:
        """Raise an error if any input was skipped."""
        if self._skipped:
            raise UserError(f"{plural(self._skipped, 'input')} could not be used: see above.")

    def _skip(self, reason: str) -> None:
        """Report and count an input that cannot be used."""
        self._skipped += 1
        self._say(f"Skipped: {reason}")
