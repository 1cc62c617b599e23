"""Score a saved model on labelled data, for each domain and class."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch

from epidg import metrics
from epidg.core.files import Json
from epidg.core.wording import join_truncated, plural
from epidg.data import leaks
from epidg.data.samples import Domain, name_key
from epidg.errors import UserError
from epidg.project import find_root
from epidg.records.trained_on import FOLDER, TrainedOn
from epidg.report import statistics
from epidg.serving import labelled, seen
from epidg.serving.outputs import on_device
from epidg.serving.predictor import Predictor
from epidg.training.inference import predicting
from epidg.training.models import model_file

Say = Callable[[str], None]  # shows the user a note

HEADER = ["domain", "class", "metric", "value", "low", "high", "samples", "left_out"]


def score_file(file: Path, path: Path, device: str, dataset: Json, say: Say) -> list[list[object]]:
    """Score the model in `file` on the labelled data at `path`, and return a table's rows.

    There is a row for each domain and metric, and for each class's accuracy. `dataset` has keys of
    a study's `dataset`, by which the data is read. `say` is called with each note for the user.
    """
    model, place = on_device(file, device)
    data = labelled.read(model, path, dataset)
    digest = model.metadata.get("weights_sha256") or model_file.digest(file)
    if not (known := seen.look_up(digest, find_root())):
        data.notes.append(
            "Cannot check for overlap with the training data, so make sure that these samples and "
            "their groups are new. The check needs the project that trained the model, with its "
            f"{FOLDER} or with the study and its data."
        )
    for note in data.notes:
        say(note)
    return [
        line
        for name, domain in data.domains.items()
        for line in _score(model, place, name, domain, known, say)
    ]


def _score(
    model: Predictor, device: str, name: str, domain: Domain, known: TrainedOn | None, say: Say
) -> list[list[object]]:
    """Return one domain's rows of scores, without the samples that the model has seen."""
    outputs, hashes, thumbnails = [], [], []
    for x in labelled.batches(model, domain):
        with predicting(torch.device(device)):
            outputs.append(model(x.to(device)).float().cpu())
        hashes.append(leaks.hashes_of(x.numpy()))
        if model.kind.form == "images":
            thumbnails.append(leaks.thumbnails_of(x.numpy()))
    logits = torch.cat(outputs)
    if not logits.isfinite().all():
        raise UserError(f"The model's output on '{name}' is not finite. Check its values' scale.")
    is_seen = np.zeros(len(logits), bool)
    if known:
        rows = None if model.kind.is_in_files else np.asarray(domain.contents)
        pictures = np.concatenate(thumbnails) if thumbnails else None
        in_known_group, notes = seen.of_known_groups(known, name, domain)
        is_seen = in_known_group | seen.copies(known, np.concatenate(hashes), rows, pictures)
        for note in notes:
            say(note)
    if left_out := int(is_seen.sum()):
        say(
            f"The model was trained or validated on {left_out:,} of the "
            f"{plural(len(is_seen), 'sample')} of {name}, on copies of them, or on their groups. "
            "Those are not scored."
        )
    if is_seen.all():
        return [[name, "", "accuracy", None, None, None, 0, left_out]]
    domain = domain.take(np.flatnonzero(~is_seen))
    labels, classes = _numbered(model, name, domain.labels, say)
    units = [group or sample for group, sample in zip(domain.groups, domain.names, strict=True)]
    positive, blocks = model.decision.positive, metrics.blocks_of(units)
    answers = model.decision.predictions(logits[~is_seen], labels, positive, blocks)
    return [[name, *line, None if line[0] else left_out] for line in _lines(answers, classes)]


def _numbered(
    model: Predictor, domain: str, labels: list[str], say: Say
) -> tuple[np.ndarray, list[str]]:
    """Return each label's class number in the model, and the names of all the classes.

    Classes that the model lacks are numbered after its own. Raise UserError if it knows none.
    """
    places = {key: place for place, key in enumerate(model.metadata["classes"][0])}
    by_spelling = {name: places.get(name, places.get(name_key(name))) for name in set(labels)}
    unknown = sorted(name for name, place in by_spelling.items() if place is None)
    if len(unknown) == len(by_spelling):
        raise UserError(
            f"'{domain}' shares no class with the model: it has {join_truncated(unknown)}, and "
            f"the model has {join_truncated(model.classes)}. Give a class the same name in both."
        )
    if unknown:
        say(f"The model does not know {join_truncated(unknown)}, so those count as errors.")
    by_spelling |= {name: len(places) + number for number, name in enumerate(unknown)}
    return np.array([by_spelling[label] for label in labels]), [*model.classes, *unknown]


def _lines(answers: metrics.Predictions, classes: list[str]) -> Iterator[list[object]]:
    """Yield a table row for each metric of these predictions, then for each class's accuracy.

    A row has the class (or ""), the metric, its value, its interval's ends and the sample count.
    """
    labels = answers.labels
    for metric, values in metrics.measure(answers, ["accuracy", *metrics.FURTHER]).items():
        if np.isfinite(values[0]):
            yield ["", metric, *_with_interval(values, len(labels), metric), len(labels)]
    right = answers.count(labels, len(classes), answers.predicted == labels)
    actual = answers.count(labels, len(classes))
    for place in np.flatnonzero(actual[0]):
        with np.errstate(invalid="ignore"):
            recalls, samples = 100 * right[:, place] / actual[:, place], int(actual[0, place])
        yield [classes[place], "accuracy", *_with_interval(recalls, samples, "accuracy"), samples]


def _with_interval(values: np.ndarray, samples: int, metric: str) -> list[float]:
    """Return a score, and the lower and the upper end of its confidence interval.

    `values[0]` is the score. The rest are its jackknife values, each without one block of samples.
    """
    margin = statistics.margin_of(statistics.estimate(values[0], values[1:]), samples)
    ends = np.clip([values[0] - margin, values[0] + margin], *metrics.limits(metric))
    return [float(values[0]), *ends.round(2).tolist()]
