"""Find the samples and groups that the domains of the user's own data have in common."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress

import numpy as np

from epidg.core.files import Json
from epidg.data import leaks
from epidg.data.dataset import packed_flags
from epidg.data.hashes import Hashes
from epidg.data.kinds import IMAGES, SampleKind
from epidg.data.prepare import load_all
from epidg.data.samples import Domain

VERSION = 4  # Raise it when the same data gives other findings, so that cached ones are dropped.
_THREADS = 4  # that decode images while a study is planned


def between(
    domains: dict[str, Domain],
    kind: SampleKind,
    hashes: Hashes,
    levels: Sequence[int],
    groups_span_domains: bool,
    skip_unreadable: bool,
) -> Json:
    """Find the samples and groups that each pair of domains shares.

    The result holds the fields `overlaps` and `shared_groups` of the data's `Identity`.
    """
    same_group: leaks.Overlaps = {}
    if groups_span_domains:
        same_group = leaks.of_groups({name: domain.groups for name, domain in domains.items()})
    if kind is IMAGES:
        overlaps = _of_images(domains, same_group, hashes, levels)
    elif kind.is_in_files:
        overlaps = leaks.merged(same_group, _identical_files(domains, hashes))
        if skip_unreadable:
            involved = {name for name, _ in overlaps}
            overlaps = _as_stored(overlaps, {n: _usable(domains[n], kind) for n in involved})
    else:
        rows = {name: np.asarray(domain.contents) for name, domain in domains.items()}
        overlaps = leaks.merged(same_group, leaks.of_rows(rows))

    packed: dict[str, dict[str, str]] = defaultdict(dict)
    for (name, other), flags in overlaps.items():
        packed[name][other] = packed_flags(flags)
    return {"overlaps": dict(packed), "shared_groups": _shared_groups(domains, same_group)}


def _shared_groups(
    domains: dict[str, Domain], same_group: leaks.Overlaps
) -> dict[str, dict[str, bool]]:
    """For each pair of domains that share groups, such as patients, say if their splits agree.

    They agree if the data gives both a validation part, and each shared group is in it in both
    domains or in neither.
    """
    if not same_group:
        return {}
    validated = {
        name: {group for group, part in zip(d.groups, d.parts, strict=True) if part == "val"}
        for name, d in domains.items()
    }
    agreement: dict[str, dict[str, bool]] = defaultdict(dict)
    for (name, other), flags in same_group.items():
        shared = set(compress(domains[name].groups, flags))
        both_have_a_split = bool(validated[name] and validated[other])
        same_side = shared & validated[name] == shared & validated[other]
        agreement[name][other] = both_have_a_split and same_side
    return dict(agreement)


def _of_images(
    domains: dict[str, Domain], same_group: leaks.Overlaps, hashes: Hashes, levels: Sequence[int]
) -> leaks.Overlaps:
    """For each pair of domains, flag the images of the first that overlap with the second.

    An image overlaps if the other domain has the same file, a near copy, or its group, as
    `same_group` says. Images that cannot be read get no flag.
    """
    readable, thumbnails = {}, {}
    for name, domain in domains.items():
        loaded = list(load_all(domain.samples(), IMAGES, leaks.THUMBNAIL, _THREADS, levels))
        readable[name] = np.array([not isinstance(pixels, str) for pixels in loaded])
        if readable[name].any():
            thumbnails[name] = np.stack(list(compress(loaded, readable[name])))
    exact = leaks.merged(same_group, _identical_files(domains, hashes))
    return leaks.merged(_as_stored(exact, readable), leaks.of_images(thumbnails))


def _identical_files(domains: dict[str, Domain], hashes: Hashes) -> leaks.Overlaps:
    """Flag the samples whose file has exactly the same bytes as one in another domain."""
    return leaks.of_keys({name: np.array(hashes.of_samples(d)) for name, d in domains.items()})


def _usable(domain: Domain, kind: SampleKind) -> np.ndarray:
    """Flag the samples that can be decoded and are not empty."""
    loaded = load_all(domain.samples(), kind, 0, _THREADS)
    return np.array([not isinstance(values, str) for values in loaded])


def _as_stored(overlaps: leaks.Overlaps, readable: dict[str, np.ndarray]) -> leaks.Overlaps:
    """Remove the unreadable samples' entries from each array of flags.

    The flags then line up with the prepared data, which does not hold those samples.
    """
    return {(name, other): flags[readable[name]] for (name, other), flags in overlaps.items()}
