"""What each dataset holds, counted from the data as it was prepared: the paper's Table 6."""

import io
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from epidg.core.files import Json, fingerprint
from epidg.data.dataset import Dataset
from epidg.data.samples import natural
from epidg.data.splits import classes_of
from epidg.data.store import Store
from epidg.report.results import Results

GRID_CLASSES = 10
_THUMBNAIL = 96


@dataclass
class Summary:
    dataset: Dataset
    page: str
    of_domains: int  # how many the dataset has; studies may have used fewer
    images: bool
    studies: list[str] = field(default_factory=list)
    domains: dict[str, Json] = field(default_factory=dict)
    stores: dict[str, Path] = field(default_factory=dict)
    show_samples: bool = False
    shared_classes: bool = True
    account: list[str] = field(default_factory=list)

    @property
    def classes(self) -> dict[str, str]:
        spellings: dict[str, str] = {}
        for about in self.domains.values():
            spellings = about["classes"] | spellings
        return {label: spellings[label] for label in sorted(spellings, key=natural)}

    @property
    def samples(self) -> int:
        return sum(about["shape"][0] for about in self.domains.values())

    @property
    def tasks(self) -> int:
        if self.shared_classes:
            return len(self.classes)
        return sum(len(about["classes"]) for about in self.domains.values())


def summarise(studies: list[Results]) -> list[Summary]:
    summaries: dict[str, Summary] = {}
    for results in studies:
        plan, dataset = results.plan, results.plan.dataset
        name = dataset.name
        if not isinstance(plan.study.source, str):  # two folders may have one name
            name += "-" + fingerprint(plan.study.source.changed("show_samples"))[:6]
        images = plan.data.kind == "images"
        summary = Summary(dataset, f"datasets/{name}.html", len(plan.data.digests), images)
        summary = summaries.setdefault(name, summary)
        summary.account = plan.data.told(limit=10_000) if plan.data.account else []
        summary.studies.append(plan.name)
        summary.shared_classes &= not plan.study.is_transfer
        summary.show_samples |= dataset.show_samples
        summary.domains = results.domains | summary.domains
        for domain in results.domains:
            for spec in plan.study.specs:
                store = plan.prepared(spec.network, domain, plan.study.settings.seeds[0])
                if store.exists():
                    summary.stores.setdefault(domain, store)
    return list(summaries.values())


def sample_grid(summary: Summary) -> list[tuple[str, list[bytes]]]:
    """A row for each domain, with the first image of each of the first classes."""
    if not (summary.images and summary.show_samples and summary.stores):
        return []
    grid = []
    for domain, path in summary.stores.items():
        store = Store(path)
        labels = summary.classes if summary.shared_classes else classes_of([store])
        rows = [np.flatnonzero(store.manifest["label"] == c) for c in list(labels)[:GRID_CLASSES]]
        blank = np.full((1, 1, 3), 240, np.uint8)
        grid.append((domain, [_png(store.inputs[row[0]] if len(row) else blank) for row in rows]))
    return grid


def _png(pixels: np.ndarray) -> bytes:
    image, file = Image.fromarray(np.asarray(pixels)), io.BytesIO()
    image.thumbnail((_THUMBNAIL, _THUMBNAIL))
    image.save(file, "PNG")
    return file.getvalue()
