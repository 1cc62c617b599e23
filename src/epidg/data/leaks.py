"""Samples and groups that are on both sides of a split, or in two domains."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Literal

import numpy as np

from epidg.core.errors import UserError
from epidg.core.wording import join_truncated, plural
from epidg.data.samples import Domain
from epidg.data.tables.table import setting_hint

_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")
Places = list[tuple[str, int]]  # the domain and the row of each copy of a sample


def refuse_cut_groups(domains: dict[str, Domain], path: Path) -> None:
    for name, domain in domains.items():
        parts: dict[str, set[str]] = defaultdict(set)
        for group, part in dict.fromkeys(zip(domain.groups, domain.parts, strict=True)):
            parts[group].add(part or "train")
        for group, found in parts.items():
            if group and len(found) > 1:
                raise UserError(
                    f"{path}: group '{group}' of domain '{name}' is in "
                    f"{' and '.join(sorted(found))}. Put each group in one part, or have them "
                    f"split for you: {setting_hint('columns: {ignore: [split]}')}."
                )


def warnings(domains: dict[str, Domain], digests: dict[str, list[str]], within: bool) -> list[str]:
    """`digests` has one for each sample. With `within`, duplicates inside a domain count too."""
    repeated = _beyond_chance(_repeated(digests), domains)
    across = [places for places in repeated if places[0][0] != places[-1][0]]
    inside = [places for places in repeated if places[0][0] == places[-1][0] and within]
    found = []
    for sets, where, harm in (
        (across, "across domains", "a target's samples leak into training"),
        (inside, "within a domain", "training samples may be validated or tested on"),
    ):
        if sets:
            ends = ([f"{d}/{domains[d].names[row]}" for d, row in (p[0], p[-1])] for p in sets[:3])
            found.append(
                f"{plural(len(sets), 'set')} of exact duplicates {where}, so {harm}: "
                f"{', '.join(' = '.join(pair) for pair in ends)}{', ...' if sets[3:] else '.'}"
            )
    whole = {tuple(digests[name]): name for name in reversed(digests) if len(digests[name]) > 10}
    for name in digests if not across else ():
        if (first := whole.get(tuple(digests[name]), name)) != name:
            found.append(f"{name} is a copy of {first}, so a target's samples leak into training.")
    homes = defaultdict(list)
    for name, domain in domains.items():
        for group in filter(None, dict.fromkeys(domain.groups)):
            homes[group].append(name)
    if shared := [f"{group} ({', '.join(names)})" for group, names in homes.items() if names[1:]]:
        found.append(
            f"{plural(len(shared), 'group')} in more than one domain, so a target's groups leak "
            f"into training: {join_truncated(shared, 3)}."
        )
    return found


def _repeated(digests: dict[str, list[str]]) -> list[Places]:
    everything = [digest for own in digests.values() for digest in own]
    if len(set(everything)) == len(everything):
        return []
    counts, copies = Counter(everything), defaultdict(list)
    for name, own in digests.items():
        for row, digest in enumerate(own):
            if counts[digest] > 1 and digest != "unreadable":
                copies[digest].append((name, row))
    return list(copies.values())


def _beyond_chance(repeated: list[Places], domains: dict[str, Domain]) -> list[Places]:
    """Rows with few distinct values are often equal, and that is no leak."""
    tables = [domain.contents for domain in domains.values()]
    if not repeated or not all(isinstance(t, np.ndarray) and t.dtype == np.float32 for t in tables):
        return repeated
    flat = {name: np.reshape(d.contents, (len(d.labels), -1)) for name, d in domains.items()}  # type: ignore[arg-type]
    rows = np.stack([flat[name][row] for name, row in (places[0] for places in repeated)])
    copies, total = np.array(list(map(len, repeated))), sum(map(len, flat.values()))
    chance = np.full(len(rows), 2 * np.log(total))  # the log of how many such pairs to expect
    for column in range(rows.shape[1]):
        values = np.sort(np.concatenate([table[:, column] for table in flat.values()]))
        first, last = (np.searchsorted(values, rows[:, column], side) for side in _SIDES)
        chance += np.log((np.maximum(0, last - first - copies) + 0.01) / total)
    # Columns that go together, like one-hot ones, make a common row look rare. It has many copies.
    rare = (chance < np.log(1e-3)) & (copies <= 2 * len(domains))
    return [places for places, is_rare in zip(repeated, rare, strict=True) if is_rare]
