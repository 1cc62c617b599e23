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
    """Some samples cannot be decoded. `problems` has a line for each of them."""

    def __init__(self, dataset: Dataset, kind: SampleKind, problems: list[str]) -> None:
        """Build a message that lists the samples that cannot be read, and says how to skip them."""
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
    """Write each domain's store at its path in `stores`, unless it exists already.

    The unreadable files of all domains are reported together, in one `Unreadable` error.
    """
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
    data, blank_count = dataset.domain(domain), 0
    problems: list[str] = []
    columns = dataset.column_metadata(domain)
    with writing(path) as store:
        if not kind.is_in_files and isinstance(data.contents, np.ndarray):
            rows = data.contents.reshape(len(data.contents), -1)
            if is_sparse(rows) and "categories" not in columns:
                store.add_sparse(rows)
            else:
                store.add_all(rows)
        else:
            samples, kept = data.samples(), []
            keeps_empty = not dataset.skip_unreadable
            loaded = load_all(samples, kind, image_size, threads, dataset.levels, keeps_empty)
            for row, values in enumerate(loaded):
                if isinstance(values, str):
                    problems.append(f"{place_of(samples[row], domain)}: {values}")
                else:
                    store.add(values)
                    kept.append(row)
                    if kind.is_blank(values, dataset.by_content):
                        blank_count += 1
                progress(f"preparing {domain}", row + 1, len(samples))
            if problems and not (dataset.skip_unreadable and kept):
                raise Unreadable(dataset, kind, problems)
            data = data.take(kept)
        keys = {label: name_key(label, dataset.keep_case) for label in dict.fromkeys(data.labels)}
        labels = [keys[label] for label in data.labels]
        remarks = dataset.remarks(domain)
        if blank_count:
            remarks = [*remarks, kind.remark_on_blanks(domain, blank_count)]
        store.describe(
            {"name": data.names, "label": labels, "part": data.parts, "group": data.groups},
            {
                "domain": domain,
                "classes": {key: spelling for spelling, key in keys.items()},
                "counts": Counter(labels),
                "parts": Counter(filter(None, data.parts)),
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
    """Decode samples in threads, and yield each one's values, or a text that says why it failed.

    With `keeps_empty`, an empty sample, such as a clip in which nothing moves, is no failure.
    """

    def load(sample: Sample) -> np.ndarray | str:
        """Decode one sample, and return its values, or a text that says why that failed."""
        content = sample.content() if callable(sample.content) else sample.content
        try:
            return kind.decode(content, image_size, levels)
        except EmptySample as problem:
            return problem.values if keeps_empty else str(problem)
        except BadSample as problem:
            return str(problem)

    def load_chunk(chunk: list[Sample]) -> list[np.ndarray | str]:
        """Decode several samples as one thread's task, and return the result for each."""
        return [load(sample) for sample in chunk]

    # Threads are enough, because decoding releases the GIL. Only a few chunks wait in memory.
    size = kind.samples_per_task
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[list[np.ndarray | str]]] = deque()
        for start in range(0, len(samples), size):
            pending.append(pool.submit(load_chunk, samples[start : start + size]))
            if len(pending) > 2 * threads:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
