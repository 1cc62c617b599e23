"""Turn a dataset's domains into stores, in parallel and without holding them in memory."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from epidg.core.files import sole_writer
from epidg.core.progress import Progress, silent
from epidg.core.wording import plural
from epidg.data.dataset import Dataset
from epidg.data.images import Framing
from epidg.data.kinds import SampleKind
from epidg.data.samples import BadSample, EmptySample, Sample, name_key
from epidg.data.store import is_sparse, writing
from epidg.errors import UserError


class Unreadable(UserError):
    def __init__(self, dataset: Dataset, kind: SampleKind, problems: list[str]) -> None:
        super().__init__(
            f"{plural(len(problems), kind.name.removesuffix('s'))} cannot be read:\n  "
            + "\n  ".join(problems)
            + "\n"
            "Replace or remove them, or leave them out with `skip_unreadable: true` "
            f"{dataset.settings_place}."
        )
        self.problems = problems


def prepare(
    dataset: Dataset,
    stores: dict[str, Path],
    kind: SampleKind,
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
    kind: SampleKind,
    image_size: int | Framing,
    threads: int,
    progress: Progress,
) -> None:
    """Decode one domain and write its store at `path`, or raise `Unreadable`."""
    read, problems, blank = dataset.domain(domain), list[str](), 0
    columns = dataset.column_metadata(domain)
    with writing(path) as store:
        if not kind.is_in_files and isinstance(read.contents, np.ndarray):
            rows = read.contents.reshape(len(read.contents), -1)
            if is_sparse(rows) and "categories" not in columns:
                store.add_sparse(rows)
            else:
                store.add_all(rows)
        else:
            samples, kept = read.samples(), []
            keeps_empty = not dataset.skip_unreadable
            loaded = load_all(samples, kind, image_size, threads, dataset.levels, keeps_empty)
            for row, values in enumerate(loaded):
                if isinstance(values, str):
                    problems.append(f"{place_of(samples[row], domain)}: {values}")
                else:
                    store.add(values)
                    kept.append(row)
                    blank += kind.is_blank(values, dataset.by_content)
                progress(f"preparing {domain}", row + 1, len(samples))
            if problems and not (dataset.skip_unreadable and kept):
                raise Unreadable(dataset, kind, problems)
            read = read.take(kept)
        keys = {label: name_key(label, dataset.keep_case) for label in dict.fromkeys(read.labels)}
        labels = list(map(keys.__getitem__, read.labels))
        remarks = dataset.remarks(domain)
        if blank:
            remarks = [*remarks, kind.remark_on_blanks(domain, blank)]
        store.describe(
            {"name": read.names, "label": labels, "part": read.parts, "group": read.groups},
            {
                "domain": domain,
                "classes": {key: spelling for spelling, key in keys.items()},
                "counts": Counter(labels),
                "parts": Counter(filter(None, read.parts)),
                "skipped": problems,
                "remarks": remarks,
                "sha256": store.digest.hexdigest(),
                **columns,
            },
        )


def place_of(sample: Sample, domain: str) -> str:
    """Name a sample for a message: by its file, or else by its domain and its name."""
    return str(sample.content) if isinstance(sample.content, Path) else f"{domain}/{sample.name}"


def load_all(
    samples: list[Sample],
    kind: SampleKind,
    image_size: int | Framing,
    threads: int,
    levels: Sequence[int] = (),
    keeps_empty: bool = False,
) -> Iterator[np.ndarray | str]:
    """Yield each sample's values, or what is wrong with it. Decoding releases the GIL.

    With `keeps_empty`, an empty sample, such as a clip in which nothing moves, is no problem.
    """

    def load(sample: Sample) -> np.ndarray | str:
        content = sample.content() if callable(sample.content) else sample.content
        try:
            return kind.decode(content, image_size, levels)
        except EmptySample as problem:
            return problem.values if keeps_empty else str(problem)
        except BadSample as problem:
            return str(problem)

    size = kind.samples_per_task
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[list[np.ndarray | str]]] = deque()
        for start in range(0, len(samples), size):
            ahead.append(pool.submit(list, map(load, samples[start : start + size])))
            if len(ahead) > 2 * threads:
                yield from ahead.popleft().result()
        while ahead:
            yield from ahead.popleft().result()
