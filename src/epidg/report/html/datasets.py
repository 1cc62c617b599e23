"""What each dataset holds, counted from the data as it was prepared: the paper's Table 6."""

from collections import defaultdict

import numpy as np
import pandas as pd

from epidg.core.files import Json, fingerprint
from epidg.data.samples import natural
from epidg.data.store import Store
from epidg.report import places
from epidg.report.html.rendering import thumbnail
from epidg.report.results import Results

GRID_CLASSES = 12  # that are shown for each domain of images


class Summary:
    """A dataset's domains, classes and counts, gathered from all the studies that use it."""

    def __init__(self, name: str, studies: list[Results]) -> None:
        """Gather a dataset's domains, classes and sample counts from the studies that use it.

        They are shown on the report's page `datasets/<name>.html`.
        """
        self._plans = plans = [results.plan for results in studies]
        self.page, self.studies = f"datasets/{name}.html", [plan.name for plan in plans]
        self.dataset, self.data = plans[0].dataset, plans[0].data
        self.show_samples = any(plan.dataset.show_samples for plan in plans)
        self.shared_classes = all(plan.protocol.shares_classes for plan in plans)
        self.domains: Json = {d: metadata for r in studies for d, metadata in r.domains.items()}
        by_domain = [metadata["classes"] for metadata in self.domains.values()]
        spellings: dict[str, str] = {}
        for classes in by_domain:
            spellings = classes | spellings  # the first domain's spelling is kept
        self.classes = {label: spellings[label] for label in sorted(spellings, key=natural)}
        self.tasks = len(self.classes) if self.shared_classes else sum(map(len, by_domain))
        self.samples = sum(metadata["shape"][0] for metadata in self.domains.values())

    def class_counts(self, domain: str) -> dict[str, int]:
        """Return the number of samples of each class of one domain, by the class's name."""
        metadata = self.domains[domain]
        labels = sorted(metadata["counts"], key=natural)
        return {metadata["classes"][label]: metadata["counts"][label] for label in labels}

    def category_counts(self) -> dict[str, pd.DataFrame]:
        """Count the rows of each column by category and domain, with the commonest category first.

        These are cells of the user's data, so only the dataset's own page may show them.
        """
        files = [plan.folder / f"{places.CATEGORIES_FILE}.parquet" for plan in self._plans]
        if not (file := next((file for file in files if file.exists()), None)):
            return {}
        tables = {}
        for column, rows in pd.read_parquet(file).groupby("column", sort=False):
            counts = rows.pivot_table("rows", "category", "domain", "sum", 0, sort=False)
            commonest_first = counts.sum(axis=1).sort_values(ascending=False, kind="stable").index
            tables[str(column)] = counts.loc[commonest_first]
        return tables

    def sample_grid(self) -> dict[str, dict[str, str]]:
        """Return the first image of each domain's first classes, by domain and class."""
        paths = {}
        for plan in self._plans:
            for domain in plan.domains:
                path = plan.prepared(plan.study.specs[0].network, domain, plan.data_seeds[0])
                if path.exists():
                    paths[domain] = path
        return {domain: _first_images(Store(path)) for domain, path in paths.items()}


def _first_images(store: Store) -> dict[str, str]:
    """Return a thumbnail of the first image of each of a domain's first classes, by class."""
    rows = dict(zip(*np.unique(store.manifest["label"], return_index=True), strict=True))
    labels = sorted(rows, key=natural)[:GRID_CLASSES]
    return {store.spellings[label]: thumbnail(store.inputs[rows[label]]) for label in labels}


def summarise(studies: list[Results]) -> list[Summary]:
    """Return one summary for each dataset that these studies use."""
    by_dataset = defaultdict(list)
    for results in studies:
        name, source = results.plan.dataset.name, results.study.source
        if not isinstance(source, str):  # two folders may have one name
            name += "-" + fingerprint(source.identity())[:6]
        by_dataset[name].append(results)
    return [Summary(name, users) for name, users in by_dataset.items()]
