"""Store which samples each model was trained or validated on.

`epidg evaluate` needs it to leave those samples out. It could give the samples away, so it is no
part of a model, and git ignores its folder.

data/trained_on/<store>.npz     each sample's hash and group, and each image's thumbnail
data/trained_on/<digest>.json   the rows of those stores that the model with this digest used
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from epidg.core.files import Json, atomic, read_json, sole_writer, write_json, write_text
from epidg.data import leaks
from epidg.data.dataset import packed_flags, unpacked_flags
from epidg.data.splits import Split
from epidg.data.store import Store, opened
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.plan.runs import Run

FOLDER = Path("data/trained_on")


@dataclass(frozen=True)
class Source:
    """The samples of one domain that a model was trained or validated on."""

    hashes: np.ndarray
    groups: set[str]
    thumbnails: np.ndarray  # empty unless they are images


@dataclass(frozen=True)
class TrainedOn:
    """The samples that a model was trained or validated on, by source domain."""

    sources: dict[str, Source]
    groups_span_domains: bool


def keep(plan: Plan, run: Run, split: Split, digest: str) -> None:
    """Store which samples a run used, under the `digest` of its model.

    Nothing is stored if the prepared samples were deleted and only their frozen features are left.
    """
    if not (FOLDER / ".gitignore").exists():  # an older project's own .gitignore lacks the folder
        write_text(FOLDER / ".gitignore", "*\n")
    sources: Json = {}
    for number, domain in enumerate(run.sources):
        prepared = plan.input_of(run, domain).prepared
        if not (file := FOLDER / f"{prepared.name}.npz").exists():
            if not prepared.exists():
                return
            _describe_samples(opened(prepared), file)
        is_used = np.zeros(len(split.train[number].store), bool)
        is_used[split.train[number].index] = True
        if split.validation:
            is_used[split.validation[number].index] = True
        sources[domain] = {"file": file.name, "rows": packed_flags(is_used)}
    dataset = plan.study.source
    span = not isinstance(dataset, str) and dataset.groups_span_domains
    write_json(FOLDER / f"{digest}.json", {"sources": sources, "groups_span_domains": span})


def read(project: Path, digest: str) -> TrainedOn | None:
    """Return the samples that the model with this digest used, or None if a file is missing."""
    folder = project / FOLDER
    if not (file := folder / f"{digest}.json").exists():
        return None
    stored, sources = read_json(file), {}
    for domain, source in stored["sources"].items():
        if not (file := folder / source["file"]).exists():
            return None
        sources[domain] = _read_source(file, unpacked_flags(source["rows"]))
    return TrainedOn(sources, stored["groups_span_domains"])


def _describe_samples(store: Store, file: Path) -> None:
    """Write the hashes, groups and thumbnails of a store's samples to `file`, unless it exists."""
    with sole_writer(file):
        if file.exists():
            return
        thumbnails = leaks.thumbnails_of(store.inputs) if store.holds_images else np.zeros(0)
        groups = np.array(store.manifest["group"].tolist())
        with atomic(file) as partial, partial.open("wb") as raw:
            np.savez(raw, hashes=store.hashes, groups=groups, thumbnails=thumbnails)


def _read_source(file: Path, rows: np.ndarray) -> Source:
    """Read the hashes, groups and thumbnails of the samples that are True in `rows`."""
    with suppress(ValueError, EOFError, BadZipFile), np.load(file) as samples:
        thumbnails = samples["thumbnails"]
        return Source(
            samples["hashes"][rows],
            set(samples["groups"][rows].tolist()) - {""},
            thumbnails[rows] if len(thumbnails) else thumbnails,
        )
    raise UserError(f"{file} is damaged. Delete it, and it will be made again.")
