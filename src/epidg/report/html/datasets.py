"""What each dataset holds, counted from the data as it was prepared: the paper's Table 6."""

from collections import defaultdict

import numpy as np

from epidg.core.files import Json, fingerprint
from epidg.data.samples import natural
from epidg.data.store import Store
from epidg.report.html.rendering import thumbnail
from epidg.report.results import Results

GRID_CLASSES = 12


class Summary:
    """A dataset, as all the studies that use it have found it."""

    def __init__(self, name: str, studies: list[Results]) -> None:
        self._plans = plans = [results.plan for results in studies]
        self.page, self.studies = f"datasets/{name}.html", [plan.name for plan in plans]
        self.dataset, self.data = plans[0].dataset, plans[0].data
        self.show_samples = any(plan.dataset.show_samples for plan in plans)
        self.shared_classes = all(plan.protocol.shares_classes for plan in plans)
        self.domains: Json = {d: metadata for r in studies for d, metadata in r.domains.items()}
        own_classes = [metadata["classes"] for metadata in self.domains.values()]
        spellings = {label: name for own in reversed(own_classes) for label, name in own.items()}
        self.classes = {label: spellings[label] for label in sorted(spellings, key=natural)}
        self.tasks = len(self.classes) if self.shared_classes else sum(map(len, own_classes))
        self.samples = sum(metadata["shape"][0] for metadata in self.domains.values())

    def sample_grid(self) -> dict[str, dict[str, str]]:
        """Return the first image of each domain's first classes, by domain and class."""
        paths = {
            domain: path
            for plan in self._plans
            for domain in plan.domains
            if (
                path := plan.prepared(plan.study.specs[0].network, domain, plan.data_seeds[0])
            ).exists()
        }
        return {domain: _first_images(Store(path)) for domain, path in paths.items()}


def _first_images(store: Store) -> dict[str, str]:
    rows = dict(zip(*np.unique(store.manifest["label"], return_index=True), strict=True))
    labels = sorted(rows, key=natural)[:GRID_CLASSES]
    return {store.spellings[label]: thumbnail(store.inputs[rows[label]]) for label in labels}


def summarise(studies: list[Results]) -> list[Summary]:
    users = defaultdict(list)
    for results in studies:
        name, source = results.plan.dataset.name, results.study.source
        if not isinstance(source, str):  # two folders may have one name
            name += "-" + fingerprint(source.identity())[:6]
        users[name].append(results)
    return [Summary(name, own) for name, own in users.items()]
