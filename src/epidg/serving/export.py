"""A model as a program that runs without epidg: for `torch.export`, or as ONNX."""

import json
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor, nn

from epidg.core.files import FORMAT, Json, atomic
from epidg.errors import UserError
from epidg.project import find_root
from epidg.serving.predictor import METADATA, Predictor, load
from epidg.training.models import model_file


def export(predictor: Predictor, path: Path, features: bool = False) -> None:
    """Write a model as a .pt2 or .onnx program that takes a batch of preprocessed samples.

    The program returns the logits, or the features if `features` is True.
    """
    is_onnx = path.suffix.lower() == ".onnx"
    if is_onnx and not find_spec("onnxscript"):
        raise UserError("ONNX needs the extra `onnx`. In epidg's checkout: pip install '.[onnx]'")
    if "exported" in predictor.metadata:
        raise UserError("That is an export already. Give the .safetensors file.")
    module = _Features(predictor) if features else predictor
    kind = torch.uint8 if predictor.kind.form == "images" else torch.float32
    example = torch.ones(2, *predictor.shape, dtype=kind)
    with torch.no_grad():
        module(example)  # so that our own errors come as they are
    try:
        program = torch.export.export(
            module, (example,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},)
        )
    except UserError:
        raise
    except Exception as error:
        raise UserError(
            f"torch.export cannot trace this network: {error!s:.300}\n"
            "Its forward pass must not branch on the data, or fix the size of the batch."
        ) from None
    metadata = {
        "format": FORMAT,
        **predictor.metadata,
        "holds_samples": predictor.holds_samples,
        "exported": "features" if features else "logits",
    }
    if is_onnx:
        _save_onnx(program, metadata, path)
    else:
        with atomic(path) as partial, partial.open("wb") as file:
            torch.export.save(program, file, extra_files={METADATA: json.dumps(metadata)})


def _save_onnx(program: torch.export.ExportedProgram, metadata: Json, path: Path) -> None:
    """Convert an exported program to ONNX, and write it with `metadata` inside."""
    try:
        names = {"input_names": ["samples"], "output_names": [metadata["exported"]]}
        converted = torch.onnx.export(program, verbose=False, **names)  # type: ignore[arg-type]
    except Exception as error:
        raise UserError(f"ONNX cannot hold this network: {error!s:.300}\nExport a .pt2.") from None
    assert converted
    converted.model.metadata_props["epidg"] = json.dumps(metadata)
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as folder:
        # An ONNX file holds 2 GB at most. Larger weights go into `<name>.data`, beside it.
        converted.save(Path(folder, path.name))
        for file in sorted(Path(folder).iterdir(), reverse=True):
            file.replace(path.with_name(file.name))


class _Features(nn.Module):
    """A module that returns a model's features, so that they can be exported."""

    def __init__(self, predictor: Predictor) -> None:
        """Wrap the model whose features are wanted."""
        super().__init__()
        self.predictor = predictor

    def forward(self, x: Tensor) -> Tensor:
        """Return the features of a batch of preprocessed samples."""
        return self.predictor.features(x)


def export_file(model: Path, output: Path, features: bool) -> Predictor:
    """Write a model's file in the format that the ending of `output` names. Return the model."""
    if output.suffix not in (".pt2", ".onnx", model.suffix):
        raise UserError(f"{output}: name a file that ends in .pt2, .onnx or .safetensors.")
    loaded = load(model, find_root())
    if output.suffix == ".safetensors":
        model_file.write_to_share(model, output)
    else:
        # With the digest, `epidg evaluate` can tell which of the project's models this was.
        loaded.metadata["weights_sha256"] = model_file.digest(model)
        export(loaded, output, features)
    return loaded
