"""`epidg predict`, `evaluate`, `embed` and `export`. They need a model's file, and no project."""

import sys
from pathlib import Path

from epidg.core.files import Json
from epidg.core.text import csv_of
from epidg.errors import UserError
from epidg.serving import embeddings, scoring
from epidg.serving import export as exporting
from epidg.serving.outputs import ModelOnFiles
from epidg.training.models.model import SAMPLES_WARNING


def predict(
    model: Path,
    paths: list[Path],
    device: str,
    probabilities: bool = False,
    id_column: str = "",
    encoding: str = "auto",
) -> None:
    """Print each sample's predicted class and its probability as CSV."""
    reading = ModelOnFiles(model, paths, device, _say, id_column, encoding)
    header, classes = [id_column or "input", "prediction", "confidence"], reading.model.classes
    if probabilities:
        header += [f"p({name})" for name in classes]
    for origins, logits in reading.outputs(reading.model):
        lines = []
        predicted = reading.model.decision.classes(logits)
        for origin, place, row in zip(origins, predicted, logits.softmax(1).tolist(), strict=True):
            shown = [row[place], *row] if probabilities else [row[place]]
            lines.append(
                [origin.name, classes[place], *(f"{probability:.4f}" for probability in shown)]
            )
        text = csv_of(header, lines)
        print(text.encode(errors="backslashreplace").decode(), end="", flush=True)
        header = []
    reading.end()


def evaluate(file: Path, path: Path, device: str, dataset: Json) -> None:
    """Print a model's scores on the labelled data at `path` as CSV, by domain and class."""
    print(csv_of(scoring.HEADER, scoring.score_file(file, path, device, dataset, _say)), end="")


def embed(model: Path, paths: list[Path], output: Path, device: str) -> None:
    """Write each sample's features to `output`, with its class and domain where they are known."""
    if output.resolve() in {path.resolve() for path in paths}:
        raise UserError(f"{output} is one of the inputs. Choose another name for the output.")
    reading = ModelOnFiles(model, paths, device, _say)
    outputs = reading.outputs(reading.model.features)
    embeddings.write(((origins, features.numpy()) for origins, features in outputs), output)
    reading.end()


def export(model: Path, output: Path | None, features: bool) -> None:
    """Write a model to a file that works on its own, by default .pt2, and print the file's name.

    With `features`, the exported model returns features in place of logits.
    """
    output = output or Path(model.with_suffix(".pt2").name)
    loaded = exporting.export_file(model, output, features)
    if loaded.holds_samples:
        print(SAMPLES_WARNING, file=sys.stderr)
    print(output)


def _say(line: str) -> None:
    """Print a note to standard error, because standard output carries the CSV."""
    print(line, file=sys.stderr)
