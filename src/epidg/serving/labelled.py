"""New labelled data for a saved model: read as a study reads it, and matched to the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from epidg.core.files import Json
from epidg.data.kinds import FILE_KINDS, FileKind
from epidg.data.own import OwnData, OwnSettings
from epidg.data.read_report import ReadReport
from epidg.data.readers import folders, layout
from epidg.data.samples import PARTS, Domain
from epidg.errors import UserError
from epidg.serving.inputs import IMAGES, ROWS
from epidg.serving.predictor import Predictor
from epidg.serving.rows import without_a_study


@dataclass
class Labelled:
    """New labelled data, by domain, and notes for the user on how it was read."""

    domains: dict[str, Domain]  # a domain that has a test part is cut down to that part
    notes: list[str]


def read(model: Predictor, path: Path, given: Json) -> Labelled:
    """Read the labelled data at `path` in the way that the model's training data was read.

    `given` holds keys of a study's `dataset`, which replace the model's own.
    """
    if not path.exists():
        raise UserError(f"There is no {path}. Check the path.")
    media, notes = FILE_KINDS.get(model.kind.name), []
    if media and _is_one_domain(path, media):
        domains = {path.resolve().name: Domain.of(folders.read_domain(path, media=media))}
    else:
        written = model.schema.table_settings() | model.schema.label_settings | given
        settings = OwnSettings.model_validate(written | {"path": str(path)})
        with without_a_study():
            data = OwnData(settings, schema=model.schema)
            domains, notes = data.domains, data.report.lines(15)
        _refuse_other_samples(model, next(iter(domains.values())), path)
    for name, domain in domains.items():
        if "test" in domain.parts:
            domains[name] = domain.take(np.flatnonzero(np.array(domain.parts) == "test"))
            notes.append(f"{name} has a test part, and only that is scored.")
    return Labelled(domains, notes)


def _is_one_domain(path: Path, media: FileKind) -> bool:
    """Return True if `path` holds one domain's class folders, and no table.

    Its files then lie at `<class>/<file>` or `<part>/<class>/<file>`.
    """
    if not path.is_dir() or not (first := next(folders.samples_under(path, media), None)):
        return False
    above = [name for name in first.relative_to(path).parts[:-1] if name.lower() not in PARTS]
    return len(above) == 1 and not layout.table_files(
        path, OwnSettings(path=""), ReadReport(), media
    )


def _refuse_other_samples(model: Predictor, domain: Domain, path: Path) -> None:
    """Raise UserError if the data is rows and the model takes files, or the other way round."""
    has_files = not isinstance(domain.contents, np.ndarray)
    if model.kind.is_in_files:
        if not has_files and np.asarray(domain.contents).ndim <= 2:
            raise UserError(
                f"{path} holds rows of features, but this model takes {model.kind.name}."
            )
    elif has_files:
        raise UserError(f"{path} holds images or clips, but this model takes rows of features.")


def batches(model: Predictor, domain: Domain) -> Iterator[Tensor]:
    """Yield a domain's samples in batches, preprocessed for the model."""
    if not model.kind.is_in_files:
        yield from torch.from_numpy(np.asarray(domain.contents)).split(ROWS)
        return
    for start in range(0, len(domain.labels), IMAGES):
        contents = domain.contents[start : start + IMAGES]
        yield torch.stack([model.preprocess(c() if callable(c) else c) for c in contents])
