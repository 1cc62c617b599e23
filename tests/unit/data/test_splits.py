from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import CLASSES, image_folders, own, put, stores
from hypothesis import given
from hypothesis import strategies as st

from epidg.data.splits import SplitSettings, parts_of, target_rows
from epidg.errors import UserError


def parts(labels, groups=None, given=None, seed=0, **settings):
    blank = [""] * len(labels)
    columns = {"label": labels, "group": groups or blank, "part": given or blank}
    manifest = {name: np.array(values, dtype=object) for name, values in columns.items()}
    return parts_of("north", manifest, SplitSettings(**settings), seed)


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("pqrstuvw")), min_size=1),
    st.integers(0, 9),
)
def test_a_group_stays_on_one_side(rows, seed):
    labels, groups = map(list, zip(*rows, strict=True))
    found = parts(labels, groups, seed=seed, test=0.3)
    assert len(set(zip(groups, found, strict=True))) == len(set(groups))
    assert "train" in found
    assert ("test" in found) == (len(set(groups)) > 1)


@given(st.lists(st.integers(2, 60), min_size=1, max_size=8), st.integers(0, 9))
def test_each_class_gives_its_share_and_keeps_some(sizes, seed):
    labels = [str(label) for label, size in enumerate(sizes) for _ in range(size)]
    counts = Counter(zip(labels, parts(labels, seed=seed), strict=True))
    assert any(part == "val" for _, part in counts)
    for label, size in enumerate(sizes):
        assert abs(counts[str(label), "val"] - 0.2 * size) <= 1
        assert counts[str(label), "train"] > 0


def test_the_seed_draws_the_split_and_the_datas_own_parts_stand():
    labels, given = ["a", "b"] * 50, ["train"] * 60 + ["val"] * 20 + ["test"] * 20
    assert list(parts(labels)) == list(parts(labels)) != list(parts(labels, seed=1))
    assert list(parts(labels, given=given)) == given
    redrawn = list(parts(labels, given=given, use="random"))
    assert redrawn[:80] != given[:80]
    assert redrawn[80:] == given[80:]
    assert Counter(parts(labels, test=0.3, validation=0.1)) == {"test": 30, "val": 7, "train": 63}
    with pytest.raises(UserError, match="no official split"):
        parts(labels, use="official")


def lines(numbers, form="north/{name}/{number}.png {label}"):
    return "".join(
        form.format(name=name, number=number, label=label) + "\n"
        for label, name in enumerate(CLASSES, 1)
        for number in numbers
    )


def listed_parts():
    return {sample.name: sample.part for sample in own().samples("north")}


@pytest.mark.parametrize(
    "saved",
    [
        lines([3, 4]),
        lines([3, 4]).encode("utf-16"),
        lines([3, 4]).replace("\n", " \r\n\r\n").encode("utf-8-sig"),
        "Validation images\n\npath label\n" + lines([3, 4]) + "# the end\n",
        lines([3, 4], '"north/{name}/{number}.png";"{name}";'),
        lines([3, 4], "north\\{name}\\{number}.png\t{label}.0"),
        lines([3, 4], "./{name}/{number}.png,{label}"),
        lines([3, 4], "/home/some one/north/{name}/{number}.png"),
        lines([3, 4]).upper(),
    ],
    ids=range(9),
)
def test_a_split_list_reads_the_same_however_it_was_saved(project, saved):
    root = image_folders()
    put(root / "splits/north_train.txt", lines([0, 1, 2]))
    put(root / "splits/North_Val.TXT", saved)
    assert listed_parts() == {
        f"{name}/{number}.png": "train" if number < 3 else "val"
        for name in CLASSES
        for number in range(5)
    }


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("north/cat/9.png 1", "names 1 image that cannot be found: line 4: north/cat/9.png"),
        (
            "north/cat/0.png 1",
            r"north_val.txt, line 4: north/cat/0.png is also in .*north_train.txt",
        ),
        ("north/cat/4.png 2", "line 4: north/cat/4.png has label 2, but line"),
        ("4.png", "line 4: 4.png could be north/cat/4.png, north/dog/4.png"),
        ("north/cat/4.p", "line 4: 'north/cat/4.p' names no image"),
    ],
)
def test_a_wrong_line_is_named(project, extra, message):
    root = image_folders()
    put(root / "north_train.txt", lines([0, 1]))
    put(root / "north_val.txt", lines([3]) + extra)
    with pytest.raises(UserError, match=message):
        listed_parts()


def test_what_lists_leave_out_is_noted_and_a_test_list_of_everything_holds_nothing_back(project):
    root = image_folders()
    for part, numbers in (("train", [0, 1]), ("crossval", [2]), ("test", [0, 1, 2])):
        put(root / f"north_{part}_kfold.txt", lines(numbers))
    assert len(own().identity().read_report["left_out"]["not in any split list"]) == 6
    assert Counter(listed_parts().values()) == {"train": 6, "val": 3}


def test_a_target_is_scored_on_its_test_part(project):
    put(image_folders() / "north/test.txt", lines([4], "{name}/{number}.png"))
    sizes = {
        d: len(target_rows(s, SplitSettings(), 0, list(CLASSES))) for d, s in stores(own()).items()
    }
    assert sizes == {"north": 3, "south": 15, "west": 15}


def test_a_table_of_paths_with_groups(project):
    root = image_folders("data/mine/files")
    rows = [
        f"{file.parts[-3]};{file.parent.name};{str(file.relative_to('data/mine')).upper()};p{file.stem};640"
        for file in sorted(root.rglob("*.png"))
    ]
    put(
        "data/mine/index.csv",
        "\n".join(["Domain;Label;Path;Group;Width", *rows]).replace("/", "\\"),
    )
    north = stores(own())["north"]
    np.testing.assert_array_equal(north.inputs, stores(own(root))["north"].inputs)
    held_out = north.manifest["group"][
        parts_of("north", north.manifest, SplitSettings(), 0) == "val"
    ]
    assert len(held_out) == 3
    assert len(set(held_out)) == 1
    assert own(Path("data/mine/index.csv")).identity().digests == own().identity().digests


def test_a_given_split_that_cuts_through_a_group_is_refused(project):
    put("data/all.csv", "domain,label,group,split,f\na,x,p1,train,1\na,y,p1,Test,2\n")
    with pytest.raises(UserError, match="group 'p1' of domain 'a' is in test and train"):
        own("data/all.csv", columns={"group": "group"}).identity()
