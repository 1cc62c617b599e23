"""Open and prepare a named dataset, for the tests of the benchmarks."""

import shutil

from helpers import (
    stores,
)

from epidg.core.progress import silent
from epidg.data.benchmarks import READERS, catalog
from epidg.project import Config


def benchmark(name, official=True, **config):
    entry = catalog.entry(name)
    return READERS[entry.reader](name, entry, Config(**config), official)


def prepared(name, size=16, **options):
    dataset = benchmark(name, **options)
    dataset.fetch(list(dataset.entry.domains), silent)
    return stores(dataset, size)


def assert_colours_match(found, classes):
    for store in found.values():
        expected = [classes.index(label) % 3 for label in store.manifest["label"]]
        assert store.inputs.mean(axis=(1, 2)).argmax(axis=1).tolist() == expected


def snapshot(name, **options):
    found = prepared(name, **options)
    result = {
        d: (s.metadata["sha256"], {k: list(v) for k, v in s.manifest.items()})
        for d, s in found.items()
    }
    shutil.rmtree("data")
    return result
