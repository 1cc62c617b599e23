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

LEAST_LEFT = 0.1  # the share of a target that must remain to be scored
TINY = 0.01  # a domain with a smaller share of all samples may be left without a score


def refuse_emptied_targets(study: Study, splits: Splits, data: Identity) -> None:
    """Raise UserError if over 90% of a target's samples are also in its sources.

    Such samples are not scored, so too few would be left. A tiny target is let through.
    """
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
    """Return the numbers of the rows in a prepared target that a prepared source has too.

    This is for a benchmark, whose samples are not known when its runs are planned.
    """
    return np.flatnonzero(np.any([_copy_flags(source, target) for source in sources], axis=0))


@lru_cache(maxsize=256)
def _copy_flags(source: Path, target: Path) -> np.ndarray:
    """Return a flag for each row of the store `target`: True if the store `source` has a copy."""
    stores = {"source": Store(source), "target": Store(target)}
    if stores["target"].inputs.shape[1:] == video.SHAPE:  # a clip is too long a row to compare
        copies = leaks.of_keys({name: store.hashes for name, store in stores.items()})
    elif stores["target"].holds_images:
        copies = leaks.of_images({name: _thumbnails(store.path) for name, store in stores.items()})
    else:
        copies = leaks.of_rows({name: store.inputs[:] for name, store in stores.items()})
    return copies.get(("target", "source"), np.zeros(len(stores["target"]), bool))


@lru_cache(maxsize=8)
def _thumbnails(store: Path) -> np.ndarray:
    """Return small versions of a store's images, which are compared to find copies."""
    return leaks.thumbnails_of(Store(store).inputs)
