"""The benchmarks' readers on real files, where those are at hand."""

import gzip
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from benchmark_tools import benchmark
from helpers import (
    SHARED,
    needs_real_data,
    put,
)

from epidg.core.progress import silent
from epidg.data.benchmarks import catalog
from epidg.data.benchmarks.coco import annotated
from epidg.data.readers.lists import read_list


@needs_real_data
@pytest.mark.slow
def test_the_real_digits(project):
    Path("data/raw/digits").symlink_to(SHARED / "digits")
    digits = benchmark("digits")
    digits.fetch(["mnist", "mnist_m", "usps"], silent, download=False)
    labels = {
        d: [s.label for s in digits.samples(d) if s.part == "test"]
        for d in ("mnist", "mnist_m", "usps")
    }
    assert labels["mnist_m"] == labels["mnist"][:9001]
    assert [Counter(labels["mnist_m"])[d] for d in "019"] == [878, 1016, 919]
    assert len(labels["usps"]) == 2007


@needs_real_data
def test_the_real_lists(project):
    for domain, sizes in catalog.entry("pacs").domains.items():
        assert len(read_list(SHARED / f"lists/pacs/{domain}_crossval_kfold.txt")) == sizes["val"]
    listed = read_list(
        put(
            "p.txt", gzip.decompress((SHARED / "lists/domainnet/painting_test.txt.gz").read_bytes())
        )
    )
    assert len(listed) == catalog.entry("domainnet").domains["painting"]["test"]
    assert len({(entry.path.split("/")[1], entry.label) for entry in listed}) <= 344
    file = zipfile.ZipFile(SHARED / "lists/decathlon_labels_test.zip").extract("dtd_test.json")
    pairs = list(annotated(Path(file)))
    assert pairs[0][0]["file_name"].partition("dtd/")[2] == "test/000001.jpg"
    assert (len(pairs), {c["id"] % 10_000_000 for _, c in pairs}) == (1880, set(range(1, 48)))
