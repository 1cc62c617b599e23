import re
import shutil
from pathlib import Path

import pytest
from helpers import encoded, feature_files, image_folders, put, study
from PIL import Image

from epidg.cli.check import examine
from epidg.errors import UserError


def test_it_counts_by_domain_and_class_and_writes_no_results(project, capsys):
    shutil.rmtree(image_folders() / "south/dog")
    study()
    examine("mine")
    said = capsys.readouterr().out
    assert re.search(r"class +north +south +west\ncat +5 +5 +5\ndog +5 +0 +5\n", said)
    assert re.search(r"\(val\) +3 +2 +3", said)
    assert "Note" not in said
    assert not Path("results").exists()


def test_it_names_duplicates_even_in_another_format(project, capsys):
    root = image_folders()
    with Image.open(root / "north/cat/0.png") as image:
        put(root / "west/cat/copy.bmp", encoded(image, "BMP"))
    shutil.copy(root / "south/eel/1.png", root / "south/eel/again.png")
    study()
    examine("mine")
    said = capsys.readouterr().out
    assert re.search("1 sample of west will not be scored.*: cat/copy.bmp", said)
    assert re.search("within a domain.*south/eel/1.png = south/eel/again.png", said)


def test_it_names_groups_across_domains_and_unseen_classes(project, capsys):
    rows = [f"{d},{'xy'[n % 2]},{d}{n},{ord(d)}.{n}5" for d in "ab" for n in range(6)]
    put("data/all.csv", "\n".join(["domain,label,group,f", *rows, "b,z,a0,0.5"]))
    study(dataset={"path": "data/all.csv"})
    examine("mine")
    said = capsys.readouterr().out
    assert re.search("1 sample of b will not be scored.*their group: all.csv line 14", said)
    assert "no source has z" in said


def test_it_fails_on_what_would_fail_the_study(project):
    put(image_folders() / "west/cat/bad.png", b"")
    study()
    with pytest.raises(UserError, match="west/cat/bad.png"):
        examine("mine")
    feature_files("data/tiny", rows=1)
    study(dataset={"path": "data/tiny"})
    with pytest.raises(UserError):
        examine("mine")


def test_it_downloads_nothing(stock_project, capsys):
    examine("pacs_small")
    assert "The data was not checked" in capsys.readouterr().out
    assert not Path("data/downloads").exists()
