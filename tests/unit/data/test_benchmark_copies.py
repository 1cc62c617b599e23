"""The catalogue, and users' copies of a benchmark: found, partial or damaged."""

import os
import shutil

import pytest
import standins
from benchmark_tools import assert_colours_match, prepared, snapshot
from helpers import (
    put,
    tarred,
    zipped,
)
from standins import PACS_SIZES, folders, mat, place, resize, serve

from epidg.data.benchmarks import READERS, catalog
from epidg.errors import DownloadFailed, Unavailable, UserError


def test_the_catalogue_agrees_with_the_papers_table_6(project):
    entries = {name: catalog.entry(name) for name in catalog.names()}
    assert {entry.reader for entry in entries.values()} == set(READERS)
    for name, total in (("vlcs", 10_729), ("pacs", 9_991), ("decathlon", 238_215)):
        assert sum(map(entries[name].size, entries[name].domains)) == total


def test_pacs_without_its_lists_needs_a_random_split(project, server):
    resize("pacs", domains=PACS_SIZES)
    serve(server, "pacs", {})
    place("pacs", {"any name.zip": zipped(standins.pacs_images())})
    with pytest.raises(DownloadFailed, match="(?s)HTTP 404.*`split: random`"):
        prepared("pacs")
    assert prepared("pacs", official=False)["photo"].metadata["parts"] == {}
    assert os.listdir("data/raw/pacs") == ["any name.zip"]


@pytest.mark.parametrize("lost", ["photo/dog", "photo"])
def test_a_partial_copy_is_refused_and_not_topped_up(project, server, lost):
    resize("pacs", domains=PACS_SIZES)
    serve(server, "pacs", {"pacs.parquet": standins.pacs_parquet()})
    place("pacs", standins.pacs_images() | standins.pacs_lists())
    shutil.rmtree(f"data/raw/pacs/{lost}")
    with pytest.raises(Unavailable, match="incomplete.*photo.*{path: data/raw/pacs}"):
        prepared("pacs")
    assert server.requests == []


THREE = ["bird", "car", "chair"]


PICTURES = {
    "office_home": (
        "office_home.zip",
        "office_home/",
        ["Art", "Clipart", "Product", "Real World"],
        [""],
    ),
    "office_home_dassl": (
        "office_home_dg.zip",
        "office_home_dg/",
        ["art", "clipart", "product", "real_world"],
        ["/train", "/val"],
    ),
    "vlcs_images": ("VLCS.tar.gz", "VLCS/", ["Caltech101", "LabelMe", "SUN09", "VOC2007"], [""]),
    "vlcs_dassl": (
        "vlcs.zip",
        "VLCS/",
        ["CALTECH", "LABELME", "PASCAL", "SUN"],
        ["/full", "/test", "/crossval"],
    ),
    "domainnet_domainbed": (
        "",
        "domain_net/",
        ["clipart", "infograph", "painting", "quickdraw", "real", "sketch"],
        [""],
    ),
    "terra_incognita": ("", "terra_incognita/", [f"location_{n}" for n in (38, 43, 46, 100)], [""]),
}


@pytest.mark.parametrize("name", PICTURES)
def test_a_peers_data_directory_is_used_as_it_is(project, server, tmp_path, name):
    archive, prefix, domains, parts = PICTURES[name]
    classes = "012" if name == "vlcs_dassl" else THREE
    files = folders([domain + part for domain in domains for part in parts], classes, prefix=prefix)
    sizes = dict.fromkeys(catalog.entry(name).domains, 9 * len(parts[:2]))
    resize(name, domains=sizes, totals=[])
    serve(server, name, {archive: (zipped if archive.endswith("zip") else tarred)(files)})
    for file, content in files.items():
        put(tmp_path / "peer" / file, content)
    before = sorted((tmp_path / "peer").rglob("*"))
    assert_colours_match(prepared(name, data_dir=str(tmp_path / "peer")), THREE)
    assert (server.requests, sorted((tmp_path / "peer").rglob("*"))) == ([], before)
    if archive:
        assert snapshot(name, data_dir=str(tmp_path / "peer")) == snapshot(name)


def test_a_damaged_file_is_an_error_without_a_traceback(project):
    place("digits", standins.digits() | {"t10k-images-idx3-ubyte.gz": b"\x1f\x8bcut"})
    with pytest.raises(UserError, match="'mnist' in data/raw/digits are damaged"):
        prepared("digits")


def test_a_benchmarks_cures_name_the_file_that_takes_them(project):
    resize("pacs", domains=PACS_SIZES)
    place("pacs", standins.pacs_images() | standins.pacs_lists() | {"photo/dog/pic_0.png": b""})
    with pytest.raises(UserError, match="true` under `pacs:` in config/datasets.yaml"):
        prepared("pacs")
    resize("pacs", skip_unreadable=True)
    assert len(prepared("pacs")["photo"]) == 20

    place("ixmas", {f"cam{n}.mat": mat(X=x, Y=y) for n, (x, y) in enumerate(standins.ixmas(66))})
    with pytest.raises(UserError, match="samples_in: rows` under `ixmas:` in config/datasets.yaml"):
        prepared("ixmas")
    resize("ixmas", samples_in="rows")
    assert len(prepared("ixmas")["cam0"]) == 30
