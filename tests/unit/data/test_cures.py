"""Every line that a message proposes settles the matter when it is pasted into the study."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import put
from sites import FEATURES, SITES, STUDY, new, save, save_by_site, table

from epidg.data.own import OwnData, OwnSettings
from epidg.errors import UserError
from epidg.settings import Document

pytestmark = pytest.mark.usefixtures("project")


def with_a_stray(cell, column):
    def write(frame):
        save(frame.assign(**{column: frame.a.astype(str).mask(frame.index == 5, cell)}))

    return write


def with_labels(*labels):
    return lambda frame: save(frame.assign(label=np.resize(labels, len(frame))))


def with_a_typo(frame):
    save(
        frame.assign(
            label=frame.label.map({0: "no: benign", 1: "yes"}).mask(frame.index == 7, "no: bengin")
        )
    )


def with_another_file(frame):
    save_by_site(frame)
    put("data/mine/south [old].csv", frame[["a", "b", "label"]].to_csv(index=False))


def with_a_sheet(frame):
    with pd.ExcelWriter(put("data/mine/table.xlsx", "")) as book:
        for site, rows in frame.groupby("site"):
            rows.drop(columns="site").to_excel(book, sheet_name=site, index=False)
        frame[FEATURES].to_excel(book, sheet_name="old, 2019", index=False)


def with_arrays(**shapes):
    def write(frame):
        for seed, site in enumerate(SITES):
            random = np.random.default_rng(seed)
            arrays = {
                name: random.normal(size=shape) if shape[1:] else random.integers(2, size=shape)
                for name, shape in shapes.items()
            }
            np.savez(put(f"data/mine/{site}.npz", ""), **arrays)

    return write


def with_other_names(frame):
    save_by_site(frame, lambda rows: rows.set_axis([*"uvwrpq", "label"], axis=1))


def with_shifted_labels(frame):
    frame = frame.assign(label=np.arange(len(frame)) % 3)
    save_by_site(frame, lambda rows: rows.assign(label=rows.label + 1))


def with_a_cut_group(frame):
    save(frame.assign(patient=frame.index // 3, split=np.resize(["train", "test"], len(frame))))


DOUBTS = {
    "a backtick": with_a_stray("`", "NO"),
    "signs of YAML": with_a_stray("*a, [b]: #c", "dose {mg}, 50%: 'x'"),
    "a tilde": with_a_stray("~", "null"),
    "dates": lambda f: save(f.assign(seen=[f"0{n % 9 + 1}/0{n % 7 + 1}/2020" for n in f.index])),
    "decimals": lambda f: save(
        f[["site", "label"]].assign(x=[f"{n % 9 + 1},{100 + n % 50}" for n in f.index])
    ),
    "a label called NA": with_labels("NA", "EU", "AS"),
    "letter case": with_labels("A", "a", "b"),
    "a typo": with_a_typo,
    "shifted labels": with_shifted_labels,
    "two domains": lambda f: save(f.assign(env=f.site, environment=f.site).drop(columns="site")),
    "a split": lambda f: save(f.assign(part=np.resize(["train", "test", "no"], len(f)))),
    "a cut group": with_a_cut_group,
    "another file": with_another_file,
    "a sheet": with_a_sheet,
    "other names": with_other_names,
    "a square": with_arrays(x=(40, 40), y=(40,)),
    "two matrices": with_arrays(pool5=(40, 3), fc7=(40, 5), y=(40,)),
    "two vectors": with_arrays(x=(40, 3), sick=(40,), smokes=(40,)),
}


def read():
    study = Document(STUDY)
    return OwnData(study.parse(OwnSettings, study.content["dataset"])).identity()


def paste_each_cure(message):
    cures, written = re.findall(r"set `([^`]*)`", message), STUDY.read_text()
    assert cures
    for line in cures:
        [key] = yaml.safe_load(line)
        without_the_old = re.sub(rf"(?m)^  {key}:.*\n(    .*\n)*", "", written)
        STUDY.write_text(without_the_old.replace("dataset:\n", f"dataset:\n  {line}\n"))
        assert len(read().digests) >= 3, line


@pytest.mark.parametrize("doubt", DOUBTS)
def test_each_cure_of_epidg_new_works_when_pasted(random, doubt):
    DOUBTS[doubt](table(random, 40))
    with pytest.raises(UserError, match="cannot run until then") as refusal:
        new()
    paste_each_cure(str(refusal.value))


@pytest.mark.parametrize("cell", ["-999", "n.d."])
def test_a_cure_keeps_what_the_study_already_says(random, cell):
    frame = table(random, 40).assign(remark=[f"seen on day {n}" for n in range(120)])
    frame.loc[::10, "b"] = -9999
    save(frame)
    new()
    save(frame.assign(a=frame.a.astype(str).mask(frame.index == 5, cell)))
    with pytest.raises(UserError) as refusal:
        read()
    paste_each_cure(str(refusal.value))
    assert "b" in read().read_report["gaps"]


def test_a_hand_written_study_gets_cures_too():
    texts = pd.DataFrame({"colour": ["red", "blue", "red"] * 9, "domain": SITES * 9})
    put("data/mine/all.csv", texts.assign(label=[0, 1, 1, 0] * 6 + [0, 1, 1]).to_csv(index=False))
    put(Path(STUDY), "dataset:\n  path: data/mine\n")
    with pytest.raises(UserError, match="text is not supported") as refusal:
        read()
    paste_each_cure(str(refusal.value))
