"""Find the samples of a domain that another domain has too: themselves, a copy or their group."""

import hashlib
from collections import defaultdict
from itertools import permutations

import numpy as np

Overlaps = dict[tuple[str, str], np.ndarray]  # by a domain and another one: a flag for each sample

THUMBNAIL = 16  # pixels. Images are compared at this size.
_BY_CHANCE = 1e-3  # equal rows count as copies if fewer such pairs are to be expected
_CROWD = 4  # images of one domain that are equally near: they are alike, and no copies


def of_keys(keys: dict[str, np.ndarray], counted: np.ndarray | None = None) -> Overlaps:
    """Match samples that have the same key, such as a group. Of all keys, `counted` can match."""
    import pandas as pd

    codes, distinct = pd.factorize(np.concatenate(list(keys.values())))
    by_domain = np.split(codes, np.cumsum([len(own) for own in keys.values()]))
    found: Overlaps = {}
    for other, theirs in zip(keys, by_domain, strict=False):
        has = np.zeros(len(distinct), bool)
        has[theirs] = True if counted is None else np.isin(distinct[theirs], counted)
        found |= {(name, other): has[own] for name, own in zip(keys, by_domain, strict=False)}
    return {pair: flags for pair, flags in found.items() if pair[0] != pair[1] and flags.any()}


def of_groups(groups: dict[str, list[str]]) -> Overlaps:
    if not any(map(any, groups.values())):
        return {}
    named = set().union(*groups.values()) - {""}
    codes = {group: code for code, group in enumerate(["", *named])}
    keys = {name: np.array([codes[group] for group in own]) for name, own in groups.items()}
    return of_keys(keys, np.arange(1, len(codes)))


def of_rows(rows: dict[str, np.ndarray]) -> Overlaps:
    """Match equal rows, but not those that are equal by chance, as rows of few values often are."""
    flat = [np.ascontiguousarray(own).reshape(len(own), -1) for own in rows.values()]
    # A row's hash is the sum of its columns' bits, each times a random odd number.
    factors = (
        np.random.default_rng(0).integers(2**63, size=flat[0].shape[1], dtype=np.uint64) * 2 + 1
    )
    hashes = {
        name: np.einsum("rc,c->r", own.view(np.uint32), factors)
        for name, own in zip(rows, flat, strict=True)
    }
    everything = np.concatenate(list(hashes.values()))
    ordered = np.sort(everything)
    if not (ordered[1:] == ordered[:-1]).any():
        return {}
    keys, first, copies = np.unique(everything, return_index=True, return_counts=True)
    keys, first, copies = (values[copies > 1] for values in (keys, first, copies))
    chance = np.full(len(keys), 2 * np.log(len(everything)))  # the log of the pairs to expect
    for column in range(flat[0].shape[1]):
        values = np.concatenate([own[:, column] for own in flat])
        chance += _log_share(values, values[first], copies)
    # Columns that go together, like one-hot ones, make a common row look rare. It has many copies.
    found = of_keys(hashes, keys[(chance < np.log(_BY_CHANCE)) & (copies <= 2 * len(rows))])
    for name, other in permutations(hashes, 2):
        if len(hashes[name]) > 10 and np.array_equal(np.sort(hashes[name]), np.sort(hashes[other])):
            found[name, other] = np.ones(len(hashes[name]), bool)  # a whole domain is no chance
    return found


def hashes_of(samples: np.ndarray) -> np.ndarray:
    """Return 64 bits for each image or row, by which a model knows its sources' samples again."""
    plain = (
        samples
        if samples.dtype == np.uint8
        else np.nan_to_num(samples.astype(np.float32) + 0, nan=np.pi)
    )
    digests = (hashlib.sha256(sample.tobytes()).digest()[:8] for sample in plain)
    return np.frombuffer(b"".join(digests), np.int64)


def among(hashes: np.ndarray, known: np.ndarray | None, rows: object = None) -> np.ndarray:
    """Flag the samples whose hashes are known. Of `rows`, leave out those that match by chance."""
    found = np.isin(hashes, [] if known is None else known)
    if known is None or not isinstance(rows, np.ndarray) or not found.any():
        return found
    # A new row is as likely to match by chance as a known one is to have an equal among them.
    copies = np.unique(known, return_counts=True)[1]
    expected = len(rows) * (copies[copies > 1].sum() + 2) / len(known)
    if found.sum() > 3 * expected + 2:
        return found
    chance = np.full(found.sum(), np.log(len(known) * len(rows)))  # the log of the pairs to expect
    for column in rows.T:
        chance += _log_share(column, column[found], 1)
    found[found] = chance < np.log(_BY_CHANCE)
    return found


def _log_share(values: np.ndarray, wanted: np.ndarray, copies: np.ndarray | int) -> np.ndarray:
    """Estimate how common each wanted value is in a column, without its own rows."""
    ordered = np.sort(values)
    alike = np.searchsorted(ordered, wanted, "right") - np.searchsorted(ordered, wanted)
    return np.asarray(np.log((np.maximum(0, alike - copies) + 0.01) / len(values)))


def of_images(thumbnails: dict[str, np.ndarray]) -> Overlaps:
    """Match images whose reduced pixels agree, as they do after resizing or compression."""
    from scipy.spatial import KDTree

    side = THUMBNAIL // 4
    # With zeros, building a tree overflows the stack in a process that flushes denormal numbers.
    coarse = {
        name: 1 + own.reshape(len(own), 4, side, 4, -1).mean((2, 4)).reshape(len(own), -1)
        for name, own in thumbnails.items()
    }
    trees, found = {name: KDTree(own) for name, own in coarse.items()}, {}
    for name, other in permutations(thumbnails, 2):
        near = trees[other].query(coarse[name], k=2 * _CROWD, distance_upper_bound=16)[1]
        flags = np.zeros(len(near), bool)
        for row in np.flatnonzero(near[:, 0] < len(coarse[other])):
            candidates = thumbnails[other][near[row][near[row] < len(coarse[other])]]
            flags[row] = _has_copy(thumbnails[name][row].astype(np.float32), candidates)
        if flags.any():
            found[name, other] = flags
    return found


def _has_copy(image: np.ndarray, candidates: np.ndarray) -> bool:
    errors = (candidates - image).std((1, 2, 3))  # compression darkens a white page a little
    contrast = np.sqrt(image.var((0, 1)).mean())
    equally_near = (errors <= 2 * errors.min() + 0.5).sum()
    return bool(errors.min() <= 0.12 * contrast and equally_near < _CROWD)


def merged(*parts: Overlaps) -> Overlaps:
    found: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)
    for part in parts:
        for pair, flags in part.items():
            found[pair].append(flags)
    return {pair: np.any(flags, axis=0) for pair, flags in found.items()}
