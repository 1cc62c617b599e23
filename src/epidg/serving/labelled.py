"""New labelled data for a saved model: read as a study reads it, and matched to the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from epidg.core.files import Json
from epidg.core.wording import join_truncated
from epidg.data.own import OwnData, OwnSettings
from epidg.data.read_report import ReadReport
from epidg.data.readers import folders, layout
from epidg.data.readers.table import column_key
from epidg.data.samples import PARTS, Domain
from epidg.errors import UserError
from epidg.serving.inputs import IMAGES, ROWS
from epidg.serving.predictor import Predictor


class _NewData(OwnSettings):
    is_for_a_study = False


@dataclass
class Labelled:
    domains: dict[str, Domain]  # of one with a test part, only that
    notes: list[str]


def read(model: Predictor, path: Path, given: Json) -> Labelled:
    """Read it by the model's settings, under those of a study's `dataset` that are `given`."""
    if not path.exists():
        raise UserError(f"There is no {path}. Check the path.")
    media, notes = folders.MEDIA.get(model.takes), []
    if media and _is_one_domain(path, media):
        domains = {path.resolve().name: Domain.of(folders.read_domain(path, media=media))}
    else:
        data = OwnData(_settings(model, path, given), as_images=model.takes_images)
        domains, notes = data.domains, data.report.lines(15)
        for domain in domains.values():
            _match_features(model, domain, data.report.feature_keys, path)
    for name, domain in domains.items():
        if "test" in domain.parts:
            domains[name] = domain.take(np.flatnonzero(np.array(domain.parts) == "test"))
            notes.append(f"{name} has a test part, and only that is scored.")
    return Labelled(domains, notes)


def _is_one_domain(path: Path, media: folders.Media) -> bool:
    """Return True for `<class>/<file>` or `<part>/<class>/<file>`, with no table beside it."""
    if not path.is_dir() or not (first := next(media.under(path), None)):
        return False
    above = [name for name in first.relative_to(path).parts[:-1] if name.lower() not in PARTS]
    return len(above) == 1 and not layout.table_files(path, OwnSettings(path=""), ReadReport())


def _settings(model: Predictor, path: Path, given: Json) -> OwnSettings:
    metadata = model.metadata
    reading = {key: value for key, value in metadata.get("reading", {}).items() if key != "levels"}
    written: Json = {"missing": []} | metadata.get("dataset", {}) | reading
    first_try = OwnSettings.model_validate(given | {"path": str(path)})
    present = _column_keys(first_try)
    # New data need not have every column of the old, such as that of the domains.
    roles: Json = {
        role: name
        for role, name in written.pop("columns", {}).items()
        if isinstance(name, str)
        and (not present or column_key(name) in {*present, "first", "last"})
    }
    if (names := metadata.get("feature_names")) and present.issuperset(names):
        categorical = [names[int(place)] for place in metadata.get("categories", {})]
        roles |= {"features": names, "categorical": categorical}
    elif names and present.intersection(names):
        lacking = join_truncated(name for name in names if name not in present)
        raise UserError(f"{path} lacks the model's feature {lacking}. Add it, or rename one.")
    columns = roles | given.get("columns", {})
    return _NewData.model_validate(written | given | {"path": str(path), "columns": columns})


def _column_keys(settings: OwnSettings) -> set[str]:
    """Return the columns of the first table, or none if the data is arrays or class folders."""
    from epidg.data.readers.formats import parse
    from epidg.data.readers.frame import Frame
    from epidg.data.readers.suffixes import ARRAYS

    files = layout.table_files(Path(settings.path), settings, ReadReport())
    if not files or files[0].suffix.lower() in ARRAYS:
        return set()
    frame = parse(files[0], settings)[0]
    return set(map(column_key, frame.names)) if isinstance(frame, Frame) else set()


def _match_features(model: Predictor, domain: Domain, names: list[str], path: Path) -> None:
    has_files = not isinstance(domain.contents, np.ndarray)
    if model.takes in folders.MEDIA:
        if not has_files and np.asarray(domain.contents).ndim <= 2:
            raise UserError(f"{path} holds rows of features, but this model takes {model.takes}.")
        return
    if has_files:
        raise UserError(f"{path} holds images or clips, but this model takes rows of features.")
    rows = np.asarray(domain.contents, np.float32).reshape(len(domain.labels), -1)
    wanted = model.metadata.get("feature_names", [])
    is_numbered = bool(wanted and names) and all(name.isdecimal() for name in [*wanted, *names])
    if set(names) & set(wanted) and (is_numbered or set(names) == set(wanted)):
        # A sparse file has no column for a word that none of its rows has.
        places, padded = {name: n for n, name in enumerate(names)}, np.pad(rows, [(0, 0), (0, 1)])
        rows = padded[:, [places.get(name, -1) for name in wanted]]
    if rows.shape[1] != (width := int(np.prod(model.shape))):
        raise UserError(f"{path} has {rows.shape[1]} features, but the model takes {width}.")
    domain.contents = np.ascontiguousarray(rows)


def batches(model: Predictor, domain: Domain) -> Iterator[Tensor]:
    if model.takes not in folders.MEDIA:
        yield from torch.from_numpy(np.asarray(domain.contents)).view(-1, *model.shape).split(ROWS)
        return
    for start in range(0, len(domain.labels), IMAGES):
        contents = domain.contents[start : start + IMAGES]
        yield torch.stack([model.preprocess(c() if callable(c) else c) for c in contents])
