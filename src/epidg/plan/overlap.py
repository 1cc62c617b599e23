"""What a plan does about samples and groups that are in several domains."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from epidg.core.wording import join_truncated
from epidg.data import leaks, video
from epidg.data.dataset import Identity
from epidg.data.splits import SplitSettings
from epidg.data.store import Store
from epidg.study.protocols import Splits
from epidg.study.study import Study

LEAST_LEFT = 0.1  # of a target, or what remains no longer stands for it
TINY = 0.01  # of all samples. A domain of fewer may be left without a score.


def refuse_emptied_targets(study: Study, splits: Splits, data: Identity) -> None:
    sizes = {domain: sum(counts.values()) for domain, counts in data.counts.items()}
    for sources, targets in splits.items():
        for target in (target for target in targets if target not in sources):
            seen, size = len(data.seen_in(sources, target)), sizes.get(target, 0)
            if seen > (1 - LEAST_LEFT) * size >= TINY * sum(sizes.values()):
                others = join_truncated(name for name in sources if name in data.overlaps[target])
                raise study.error(
                    ["dataset"],
                    f"{seen:,} of the {size:,} samples of '{target}' are in {others} too: "
                    "themselves, as resized copies, or by their group. Too little is left to "
                    "score. Give each sample and group one domain, or choose other `sources`. If "
                    "each domain numbers its own groups, set `groups_span_domains: false` there.",
                )


def splits_jointly(data: Identity, split: SplitSettings, sources: tuple[str, ...]) -> bool:
    """Return True if splitting each source alone could put a group in training and validation."""
    if not split.validates:
        return False
    given_splits_agree = [
        agree
        for name in sources
        for other, agree in data.shared_groups.get(name, {}).items()
        if other in sources
    ]
    if split.use == "random":  # it draws the validation parts anew
        return bool(given_splits_agree)
    return not all(given_splits_agree)


def seen_in_stores(sources: list[Path], target: Path) -> np.ndarray:
    """Return the rows of a prepared target that these prepared sources have too.

    This is for a benchmark, whose samples are not known when its runs are planned.
    """
    return np.flatnonzero(np.any([_flags(source, target) for source in sources], axis=0))


@lru_cache(maxsize=256)
def _flags(source: Path, target: Path) -> np.ndarray:
    stores = {"source": Store(source), "target": Store(target)}
    if stores["target"].inputs.shape[1:] == video.SHAPE:  # a clip is too long a row to compare
        found = leaks.of_keys({name: store.hashes for name, store in stores.items()})
    elif stores["target"].holds_images:
        found = leaks.of_images({name: _thumbnails(store.path) for name, store in stores.items()})
    else:
        found = leaks.of_rows({name: store.inputs[:] for name, store in stores.items()})
    return found.get(("target", "source"), np.zeros(len(stores["target"]), bool))


@lru_cache(maxsize=8)
def _thumbnails(store: Path) -> np.ndarray:
    return leaks.thumbnails_of(Store(store).inputs)
