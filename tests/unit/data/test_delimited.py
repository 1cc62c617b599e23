"""A CSV of features, saved in the ways that people and spreadsheets save them."""

import re

import numpy as np
import pyarrow as pa
import pytest
from helpers import own, put
from hypothesis import given
from hypothesis import strategies as st

from epidg.data.readers.numbers import parse_column
from epidg.data.readers.reading import read_alike
from epidg.data.readers.table import TableSettings
from epidg.errors import UserError

CLEAN = """\
f1,f2,f3,label
1.5,-2.25,1234.5,café
0.125,3,40,dog
7,0.5,-0.75,café
2.5,10.5,6,dog
"""
VALUES = [[1.5, -2.25, 1234.5], [0.125, 3, 40], [7, 0.5, -0.75], [2.5, 10.5, 6]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
BODY = CLEAN.partition("\n")[2]


def read(tmp_path, saved, **settings):
    [table] = read_alike([put(tmp_path / "north.csv", saved)], TableSettings(**settings))
    return table


def each_line(form, text=CLEAN):
    return "".join(
        form.format(line, number=n - 1) + "\n" for n, line in enumerate(text.splitlines())
    )


SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "decimal commas, no header": EUROPEAN.partition("\n")[2],
    "quoted decimal commas": each_line('"{}"', EUROPEAN.replace(";", '","')),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "european thousands": EUROPEAN.replace("1234,5", "1.234,5"),
    "spaced thousands": EUROPEAN.replace("1234,5", "1\u202f234,5").replace("-", "\u2212"),
    "sep line": "sep=;\n" + EUROPEAN,
    "pipes": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", "   "),
    "title": "Features, exported 2024\n\n" + CLEAN,
    "padded title": "My features;;;\n;;;\n" + EUROPEAN + ";;;\n",
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n"),
    "empty columns": each_line(",{},,"),
    "header case": CLEAN.replace("label", " Class "),
    "no header": BODY,
    "unknown label name": CLEAN.replace("label", "animal"),
    "pandas index": each_line("{number},{}").replace("-1,", ",", 1),
    "pandas names": "0,1,2,label\n" + BODY,
    "numpy header": "# " + CLEAN,
    "r row names": each_line('"{number}",{}').replace('"-1",', ""),
    "id column": each_line("{number},{}").replace("-1,", "ID,", 1),
    "label first": re.sub(r"(?m)^(.*),(\w+)$", r"\2,\1", CLEAN),
    "joined files": CLEAN.replace("7,", "f1,f2,f3,label\n7,"),
    "accountant": CLEAN.replace("-2.25", "(2.25)").replace("-0.75", "0.75-"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "remarks": each_line("{},see p. {number}").replace("see p. -1", "Remarks"),
    "names of files that are not here": each_line("{number}.jpg,{}").replace("-1.jpg", "filename"),
    "dollars": CLEAN.replace("1234.5", '"$1,234.50"').replace("-0.75", "-$0.75"),
    "euros": EUROPEAN.replace("1234,5", "€1.234,50").replace("-0,75", "-0,75 €"),
    "percent": CLEAN.replace(",40,", ",40 %,").replace(",6,", ",6%,"),
    "scientific": CLEAN.replace("1234.5", "1.2345E+03"),
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_it_reads_like_the_clean_file(tmp_path, saved):
    table = read(tmp_path, saved)
    assert table.features.tolist() == VALUES
    assert list(table.text["label"]) == ["café", "dog", "café", "dog"]


def test_features_are_matched_by_name_and_what_is_left_out_is_noted(project):
    put("data/mine/north.csv", SAVED["remarks"])
    put(
        "data/mine/south.csv",
        "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.split()),
    )
    assert [sample.content.tolist() for sample in own().samples("south")] == VALUES
    assert own().identity().notes == [
        "Skipped, because it is text: column Remarks.",
        "south.csv's columns are matched by name.",
    ]
    put("data/mine/south.csv", CLEAN.replace("f3", "f4"))
    with pytest.raises(UserError, match="only one has f3, f4"):
        own().identity()


def test_numpys_savetxt_with_labels_last(tmp_path):
    np.savetxt(tmp_path / "saved", np.c_[VALUES, [1, 2, 1, 2]], delimiter=",")
    table = read(tmp_path, (tmp_path / "saved").read_text())
    assert (table.features.tolist(), list(table.text["label"])) == (VALUES, ["1", "2", "1", "2"])


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (CLEAN.replace(",40,", ",inf,").replace(",6,", ",-Inf,"), "features in 2 lines: line 3, 5"),
        (CLEAN.replace("1234.5", "1e60"), "infinite features in 1 line: line 2"),
        (CLEAN.replace(",40,", ",4o,"), "line 3: '4o' in 'f3' is not a number"),
        (CLEAN.replace(",40,", ","), "line 3: 3 values where 4 are expected"),
        (CLEAN.replace(",40,", ",40,1,"), "line 3: 5 values where 4 are expected"),
        ("note,label\nfine,a\nawful,b\nfine,a\n", "text is not supported"),
        (CLEAN + "Total,,,\n", "line 6"),
        (CLEAN.replace(",40,", ",$40,").replace(",6,", ",€6,"), "line 5: '€6' .* in the unit of"),
        (CLEAN.replace(",40,", ",40 %,").replace(",6,", ",$6,"), "line 5: '.6' .* in the unit of"),
        (CLEAN.replace("f2", "class").replace("label", "target"), "any of class, target could be"),
        (EUROPEAN.replace("10,5", "10.5"), "line 5: '10.5' in 'f2' is not a number with `,`"),
        ("f;label\n1.234;a\n12;b\n", "line 2: '1.234' could have a decimal mark or a thousands"),
        ("0,0.5,1\n1,0.7,0\n0,0.2,0\n1,0.1,1\n", "first and last columns both look like labels"),
        ("a,b\n0.1,0.5\n0.2,0.7\n", "the last column does not look like labels"),
        ("f1,f2,label\n", "holds no samples|needs a `label` column"),
        ("", "holds no samples"),
    ],
    ids=range(16),
)
def test_damage_and_doubt_are_named(tmp_path, saved, message):
    with pytest.raises(UserError, match=f"north.csv.*({message})"):
        read(tmp_path, saved)


def test_settings_settle_the_doubt(tmp_path):
    doubtful = "f;label\n1.234;a\n12;b\n"
    assert read(tmp_path, doubtful, decimal="comma").features[0, 0] == 1234
    assert read(tmp_path, doubtful, decimal="point").features[0, 0] == np.float32(1.234)
    assert list(read(tmp_path, "0,0.5,1\n1,0.7,0\n", columns={"label": "first"}).text["label"]) == [
        "0",
        "1",
    ]
    table = read(
        tmp_path, CLEAN.replace("f2", "patient"), columns={"group": "patient", "ignore": "f1"}
    )
    assert (table.features.shape, table.text["group"][1]) == ((4, 1), "3")


@given(st.floats(-1e12, 1e12), st.sampled_from([",", " ", "'", ""]), st.booleans())
def test_any_number_survives_its_locale(number, thousands, european):
    text = f"{number:,.4f}".replace(",", thousands)
    text = text.translate(str.maketrans(",.", ".,")) if european else text
    assert parse_column(pa.chunked_array([[text]]), "," if european else ".")[0] == float(
        f"{number:.4f}"
    )
