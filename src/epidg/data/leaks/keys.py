"""Match samples that have the same key, such as a hash or the name of a group."""

from collections import defaultdict

import numpy as np

# By a domain and another one: for each sample of the first, whether the second has it too.
Overlaps = dict[tuple[str, str], np.ndarray]


def of_keys(keys: dict[str, np.ndarray], counted: np.ndarray | None = None) -> Overlaps:
    """Find the samples whose key, such as a hash or a group's name, is in another domain too.

    `keys` has an array for each domain. If `counted` is given, only the keys in it can match. The
    result maps `(domain, other)` to a flag for each sample of `domain`.
    """
    import pandas as pd

    all_codes, distinct = pd.factorize(np.concatenate(list(keys.values())))
    ends = np.cumsum([len(domain_keys) for domain_keys in keys.values()])
    codes = dict(zip(keys, np.split(all_codes, ends[:-1]), strict=True))
    can_match = np.ones(len(distinct), bool) if counted is None else np.isin(distinct, counted)
    overlaps: Overlaps = {}
    for other in keys:
        is_in_other = np.zeros(len(distinct), bool)
        is_in_other[codes[other]] = can_match[codes[other]]
        for name in keys:
            if name != other and (flags := is_in_other[codes[name]]).any():
                overlaps[name, other] = flags
    return overlaps


def of_groups(groups: dict[str, list[str]]) -> Overlaps:
    """Flag the samples whose group is in another domain too. The empty group matches nothing."""
    if not any(map(any, groups.values())):
        return {}
    named = set().union(*groups.values()) - {""}
    codes = {group: code for code, group in enumerate(["", *named])}
    keys = {name: np.array([codes[group] for group in groups[name]]) for name in groups}
    return of_keys(keys, np.arange(1, len(codes)))


def merged(*parts: Overlaps) -> Overlaps:
    """Combine the results of several searches for samples that two domains share.

    For each pair of domains, a sample is flagged if any of the results flags it.
    """
    by_pair: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)
    for part in parts:
        for pair, flags in part.items():
            by_pair[pair].append(flags)
    return {pair: np.any(flags, axis=0) for pair, flags in by_pair.items()}
