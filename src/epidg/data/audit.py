"""Look through a dataset for what would spoil a study: damage, and leaks between domains."""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from epidg.core.progress import Progress, silent
from epidg.core.wording import join_truncated, plural
from epidg.data.dataset import Dataset
from epidg.data.prepare import load_all, place_of
from epidg.data.samples import Kind, name_key, natural

_COMPARED_AT = 64  # pixels: a copy saved in another lossless format is found too


@dataclass
class Audit:
    counts: dict[str, Counter[str]] = field(default_factory=dict)  # by domain, then label
    manifests: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    width: int = 0  # of a row of features

    @property
    def labels(self) -> list[str]:
        return sorted(self.spellings, key=natural)


def audit(
    dataset: Dataset, domains: list[str], kind: Kind, threads: int = 1, progress: Progress = silent
) -> Audit:
    found = Audit()
    copies: dict[bytes, list[tuple[str, str]]] = defaultdict(list)
    groups: dict[str, set[str]] = defaultdict(set)
    for domain in domains:
        samples, rows = dataset.samples(domain), []
        loaded = load_all(samples, kind, _COMPARED_AT, threads)
        for done, (sample, values) in enumerate(zip(samples, loaded, strict=True), 1):
            progress(f"reading {domain}", done, len(samples))
            if isinstance(values, str):
                found.unreadable.append(f"{place_of(sample, domain)}: {values}")
                continue
            label = name_key(sample.label, dataset.keep_case)
            found.spellings.setdefault(label, sample.label)
            found.width = 0 if kind == "images" else values.size
            rows.append((label, sample.part, sample.group))
            copies[hashlib.sha256(values.tobytes()).digest()[:16]].append((domain, sample.name))
            groups[sample.group].add(domain)
        columns = np.array(rows, dtype=object).reshape(-1, 3).T
        found.manifests[domain] = dict(zip(("label", "part", "group"), columns, strict=True))
        found.counts[domain] = Counter(columns[0])

    repeated = [places for places in copies.values() if len(places) > 1]
    across = [places for places in repeated if places[0][0] != places[-1][0]]
    within = [places for places in repeated if places[0][0] == places[-1][0]]
    for sets, where, harm in (
        (across, "across domains", "a target's samples leak into training"),
        (within, "within a domain", "training samples may be validated or tested on"),
    ):
        if sets:
            pairs = (f"{'/'.join(places[0])} = {'/'.join(places[-1])}" for places in sets)
            found.warnings.append(
                f"{plural(len(sets), 'set')} of exact duplicates {where}, so {harm}: "
                f"{join_truncated(pairs, 3)}."
            )
    if shared := [f"{g} ({', '.join(sorted(d))})" for g, d in groups.items() if g and len(d) > 1]:
        found.warnings.append(
            f"{plural(len(shared), 'group')} in more than one domain, so a target's groups leak "
            f"into training: {join_truncated(shared, 3)}."
        )
    return found
