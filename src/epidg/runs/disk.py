"""Whether the data that some work must download and decode will fit on the disk."""

import math
import shutil
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from epidg.core.wording import size
from epidg.data.benchmark import Benchmark
from epidg.project import DOWNLOADS, PREPARED, UNPACKED
from epidg.runs.pending import Work


def lack_of_room(works: Iterable[Work]) -> str:
    """Nothing, if it fits. Downloads of unknown size are not counted."""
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


def _to_write(work: Work) -> dict[Path, int]:
    plan, dataset = work.plan, work.plan.dataset
    if not isinstance(dataset, Benchmark) or not (domains := work.domains_to_prepare):
        return {}
    download = sum(filter(None, dataset.download_size(domains) or []))
    files = {DOWNLOADS / dataset.folder: download, UNPACKED / dataset.folder: download}
    for needed in (needed for needed in work.inputs if needed.needs_preparing):
        expected = dataset.entry.domains[needed.domain] or 0
        side = plan.networks[needed.network_key].image_size
        samples = expected if isinstance(expected, int) else sum(expected.values())
        is_images = plan.data.kind == "images"
        each = 3 * side**2 if is_images else 4 * math.prod(plan.data.shape)
        files[PREPARED / needed.prepared.name] = samples * each
    return files
