"""Turn a dataset's domains into stores, in parallel and without holding them in memory."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from epidg.core.files import sole_writer
from epidg.core.progress import Progress, silent
from epidg.core.wording import plural
from epidg.data import images, video
from epidg.data.dataset import Dataset
from epidg.data.images import Framing
from epidg.data.samples import Kind, Sample, name_key
from epidg.data.store import is_sparse, writing
from epidg.errors import UserError

_CHUNK = 64  # images or rows to a task. A clip is a task of its own.


class Unreadable(UserError):
    def __init__(self, dataset: Dataset, kind: Kind, problems: list[str]) -> None:
        super().__init__(
            f"{plural(len(problems), kind.removesuffix('s'))} cannot be read:\n  "
            + "\n  ".join(problems)
            + "\n"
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
    """Make the stores that are missing. Unreadable files are named for all domains at once."""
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
        raise Unreadable(dataset, kind, problems)


def _prepare_domain(
    dataset: Dataset,
    domain: str,
    path: Path,
    kind: Kind,
    image_size: int | Framing,
    threads: int,
    progress: Progress,
) -> None:
    read, problems, blank = dataset.domain(domain), list[str](), 0
    columns = dataset.column_metadata(domain)
    with writing(path) as store:
        if kind != "images" and isinstance(read.contents, np.ndarray):
            rows = read.contents.reshape(len(read.contents), -1)
            if is_sparse(rows) and "categories" not in columns:
                store.add_sparse(rows)
            else:
                store.add_all(rows)
        else:
            samples, kept = read.samples(), []
            keeps_still = not dataset.skip_unreadable
            loaded = load_all(samples, kind, image_size, threads, dataset.levels, keeps_still)
            for row, values in enumerate(loaded):
                if isinstance(values, str):
                    problems.append(f"{place_of(samples[row], domain)}: {values}")
                else:
                    store.add(values)
                    kept.append(row)
                    if kind == "images" and dataset.by_content:
                        blank += int(values.max() < 20)
                    elif kind == "videos":
                        blank += int(not values.any())
                progress(f"preparing {domain}", row + 1, len(samples))
            if problems and not (dataset.skip_unreadable and kept):
                raise Unreadable(dataset, kind, problems)
            read = read.take(kept)
        keys = {label: name_key(label, dataset.keep_case) for label in dict.fromkeys(read.labels)}
        labels = list(map(keys.__getitem__, read.labels))
        store.describe(
            {"name": read.names, "label": labels, "part": read.parts, "group": read.groups},
            {
                "domain": domain,
                "classes": {key: spelling for spelling, key in keys.items()},
                "counts": Counter(labels),
                "parts": Counter(filter(None, read.parts)),
                "skipped": problems,
                "remarks": dataset.remarks(domain) + _about_blanks(kind, domain, blank),
                "sha256": store.digest.hexdigest(),
                **columns,
            },
        )


def _about_blanks(kind: Kind, domain: str, count: int) -> list[str]:
    if not count:
        return []
    if kind == "videos":
        return [f"Without any motion in {domain}, and kept all the same: {plural(count, 'clip')}."]
    return [f"Blank or nearly black in {domain}: {plural(count, 'image')}."]


def place_of(sample: Sample, domain: str) -> str:
    return str(sample.content) if isinstance(sample.content, Path) else f"{domain}/{sample.name}"


def load_all(
    samples: list[Sample],
    kind: Kind,
    image_size: int | Framing,
    threads: int,
    levels: Sequence[int] = (),
    keeps_still: bool = False,
) -> Iterator[np.ndarray | str]:
    """Yield each sample's values, or what is wrong with it. Decoding releases the GIL.

    With `keeps_still`, a clip in which nothing moves is a sample with no tracks, and no problem.
    """

    def load(sample: Sample) -> np.ndarray | str:
        content = sample.content() if callable(sample.content) else sample.content
        try:
            if kind == "images":
                return images.decode(content, image_size, levels)
            if isinstance(content, Path):
                return video.describe(content)
        except video.StillClip as problem:
            return np.zeros(video.SHAPE, np.float16) if keeps_still else str(problem)
        except (images.BadImage, video.BadClip) as problem:
            return str(problem)
        return np.asarray(content, dtype=np.float32).ravel()

    size = 1 if kind == "videos" else _CHUNK
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[list[np.ndarray | str]]] = deque()
        for start in range(0, len(samples), size):
            ahead.append(pool.submit(list, map(load, samples[start : start + size])))
            if len(ahead) > 2 * threads:
                yield from ahead.popleft().result()
        while ahead:
            yield from ahead.popleft().result()
