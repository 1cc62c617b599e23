"""Whether the data that some work must download and decode will fit on the disk."""

import math
import shutil
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from epidg.core.wording import size
from epidg.data.benchmarks.benchmark import Benchmark
from epidg.networks import NetworkSettings
from epidg.plan.plan import Plan
from epidg.project import DOWNLOADS, PREPARED, UNPACKED
from epidg.records.pending import Work


def lack_of_room(works: Iterable[Work]) -> str:
    """Return a message if the data will not fit on the disk, or else an empty text.

    Downloads of unknown size are not counted.
    """
    files: dict[Path, int] = {}  # studies may share them
    for work in works:
        files |= _to_write(work)
    needed: Counter[int] = Counter()  # by disk: a folder of `data/` may be a link to another
    for path, number in files.items():
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        disk, free = folder.stat().st_dev, shutil.disk_usage(folder).free
        needed[disk] += number
        if needed[disk] > free:
            return (
                f"The data needs about {size(sum(files.values()))}, and {folder.name}/ has "
                f"{size(free)} free. Make room, or make data/ a link to a larger disk."
            )
    return ""


def files_to_download(work: Work) -> dict[Path, int]:
    """Return the bytes of a benchmark's missing downloads, by the folder that they go to."""
    dataset = work.plan.dataset
    if not isinstance(dataset, Benchmark) or not (domains := work.domains_to_prepare):
        return {}
    return {DOWNLOADS / dataset.folder: sum(filter(None, dataset.download_size(domains) or []))}


def _to_write(work: Work) -> dict[Path, int]:
    """Return the bytes that downloading, unpacking and preparing a benchmark write, by path."""
    plan, dataset = work.plan, work.plan.dataset
    if not isinstance(dataset, Benchmark) or not (files := files_to_download(work)):
        return {}
    files[UNPACKED / dataset.folder] = sum(files.values())
    for needed in (needed for needed in work.inputs if needed.needs_preparing):
        expected = dataset.entry.domains[needed.domain] or 0
        samples = expected if isinstance(expected, int) else sum(expected.values())
        each = sample_bytes(plan, plan.networks[needed.network_key], math.prod(plan.data.shape))
        files[PREPARED / needed.prepared.name] = samples * each
    return files


def sample_bytes(plan: Plan, network: NetworkSettings, features: int) -> int:
    """Return the size of one prepared sample: an image, a clip, or a row of so many features."""
    return plan.data.sample_kind.stored_bytes(network, plan.data.shape or [features])
