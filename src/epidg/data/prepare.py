"""Turn a dataset's domains into stores, in parallel and without holding them in memory."""

import hashlib
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from epidg.core.errors import UserError
from epidg.core.files import sole_writer
from epidg.core.progress import Progress, silent
from epidg.core.wording import plural
from epidg.data import images
from epidg.data.dataset import Dataset
from epidg.data.images import Framing
from epidg.data.samples import Kind, Sample, name_key
from epidg.data.store import writing

_CHUNK = 64  # samples to a task


class Unreadable(UserError):
    def __init__(self, dataset: Dataset, problems: list[str]) -> None:
        super().__init__(
            f"{plural(len(problems), 'image')} cannot be read:\n  " + "\n  ".join(problems) + "\n"
            "Replace or remove them, or leave them out with `skip_unreadable: true` "
            f"{dataset.settings_place}."
        )
        self.problems = problems


def prepare(
    dataset: Dataset,
    stores: dict[str, Path],
    kind: Kind,
    image_size: int | Framing,
    threads: int = 1,
    progress: Progress = silent,
) -> None:
    """Make the stores that are missing. Unreadable images are named for all domains at once."""
    problems: list[str] = []
    for domain, path in stores.items():
        with sole_writer(path):
            if path.exists():
                continue
            try:
                _prepare_domain(dataset, domain, path, kind, image_size, threads, progress)
            except Unreadable as unreadable:
                problems += unreadable.problems
    if problems:
        raise Unreadable(dataset, problems)


def _prepare_domain(
    dataset: Dataset,
    domain: str,
    path: Path,
    kind: Kind,
    image_size: int | Framing,
    threads: int,
    progress: Progress,
) -> None:
    samples = dataset.samples(domain)
    kept: list[Sample] = []
    problems: list[str] = []
    digest = hashlib.sha256()
    with writing(path) as store:
        rows = load_all(samples, kind, image_size, threads)
        for done, (sample, row) in enumerate(zip(samples, rows, strict=True), 1):
            if isinstance(row, str):
                problems.append(f"{place_of(sample, domain)}: {row}")
            else:
                store.add(row)
                digest.update(np.ascontiguousarray(row).data)
                kept.append(sample)
            progress(f"preparing {domain}", done, len(samples))
        if problems and not (dataset.skip_unreadable and kept):
            raise Unreadable(dataset, problems)
        spellings = {s.label: name_key(s.label, dataset.keep_case) for s in kept}
        store.describe(
            {
                "name": [s.name for s in kept],
                "label": [spellings[s.label] for s in kept],
                "part": [s.part for s in kept],
                "group": [s.group for s in kept],
            },
            {
                "domain": domain,
                "classes": {label: spelling for spelling, label in spellings.items()},
                "counts": Counter(spellings[s.label] for s in kept),
                "parts": Counter(s.part for s in kept if s.part),
                "skipped": problems,
                "remarks": dataset.remarks(domain),
                "sha256": digest.hexdigest(),
                **({"feature_names": names} if (names := dataset.feature_names()) else {}),
            },
        )


def place_of(sample: Sample, domain: str) -> str:
    return str(sample.content) if isinstance(sample.content, Path) else f"{domain}/{sample.name}"


def load_all(
    samples: list[Sample], kind: Kind, image_size: int | Framing, threads: int
) -> Iterator[np.ndarray | str]:
    """Each sample's values, or what is wrong with it. Pillow decodes outside the GIL."""

    def load(sample: Sample) -> np.ndarray | str:
        content = sample.content() if callable(sample.content) else sample.content
        if kind != "images":
            return np.asarray(content, dtype=np.float32).ravel()
        try:
            return images.decode(content, image_size)
        except images.BadImage as problem:
            return str(problem)

    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[list[np.ndarray | str]]] = deque()
        for start in range(0, len(samples), _CHUNK):
            ahead.append(pool.submit(list, map(load, samples[start : start + _CHUNK])))
            if len(ahead) > 2 * threads:
                yield from ahead.popleft().result()
        while ahead:
            yield from ahead.popleft().result()
