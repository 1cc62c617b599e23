"""Look through a dataset for what would spoil a study: damage, and leaks between domains."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from epidg.core.progress import Progress, silent
from epidg.data import leaks
from epidg.data.dataset import Dataset
from epidg.data.prepare import about_blank, is_blank, load_all, place_of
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
    read, digests, blank = {}, dict[str, list[str]](), []
    for name in domains:
        domain, kept = dataset.domain(name), []
        samples, digests[name] = domain.samples(), []
        loaded = load_all(samples, kind, _COMPARED_AT, threads)
        for row, (sample, values) in enumerate(zip(samples, loaded, strict=True)):
            progress(f"reading {name}", row + 1, len(samples))
            if isinstance(values, str):
                found.unreadable.append(f"{place_of(sample, name)}: {values}")
                continue
            kept.append(row)
            found.width = 0 if kind == "images" else values.size
            blank += [place_of(sample, name)] if kind == "images" and is_blank(values) else []
            digests[name].append(hashlib.sha256(values.tobytes()).hexdigest())
        read[name] = domain = domain.take(kept)
        keys = {label: name_key(label, dataset.keep_case) for label in dict.fromkeys(domain.labels)}
        found.spellings = {key: label for label, key in keys.items()} | found.spellings
        labels = [keys[label] for label in domain.labels]
        columns = {"label": labels, "part": domain.parts, "group": domain.groups}
        found.manifests[name] = {key: np.array(column, object) for key, column in columns.items()}
        found.counts[name] = Counter(labels)
    found.warnings = about_blank(blank) + leaks.warnings(read, digests, within=True)
    return found
