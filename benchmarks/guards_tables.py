"""How often the guards on tables misfire: python benchmarks/guards_tables.py FOLDER [--part tuning]

FOLDER holds the real tables that guards_tables.yaml lists. Each goes through `epidg new` as it is,
to count false alarms, and then once for each kind of planted leak, to count misses. Change the
rules by the tuning tables alone, and report on the test tables.
"""

import argparse
import io
from collections import Counter
from collections.abc import Callable
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml

from epidg.cli.new import write_study
from epidg.data.own import OwnData, OwnSettings
from epidg.errors import UserError
from epidg.settings import Document

PARTS = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
TABLES = PARTS["tuning"] | PARTS["test"]
PLANTED = "extra"  # a name that says nothing about the column
MOST_ROWS = 1500  # of a table in which leaks are planted


@dataclass
class Outcome:
    """What `epidg new` made of a table."""

    features: set[str]
    group: str
    missing: list[str] | dict[str, list[str]]
    is_unscored: np.ndarray  # for each row
    refusal: str

    def marks(self, column: str) -> list[str]:
        return self.missing.get(column, []) if isinstance(self.missing, dict) else self.missing


def outcome_of(rows: pd.DataFrame, label: str, domain: str) -> Outcome:
    with TemporaryDirectory() as folder, chdir(folder), redirect_stdout(io.StringIO()):
        Path("config/studies").mkdir(parents=True)
        rows.to_csv("table.csv", index=False)
        refusal, is_unscored = "", np.zeros(len(rows), bool)
        try:
            write_study("trial", Path("table.csv"), label, domain)
        except UserError as error:
            refusal = str(error)
        try:
            study = Document(Path("config/studies/trial.yaml"))
            settings = study.parse(OwnSettings, study.content["dataset"])
            data = OwnData(settings).identity()
        except UserError:
            return Outcome(set(), "", [], is_unscored, refusal)
    for target in data.digests:
        of_target = np.flatnonzero(rows[domain] == target)
        is_unscored[of_target[data.seen_in(data.digests, target)]] = True
    group = data.read_report["roles"].get("group", [""])[0]
    return Outcome(set(data.read_report["features"]), group, settings.missing, is_unscored, refusal)


def load(folder: Path, name: str) -> tuple[pd.DataFrame, str, str]:
    """Return the labelled rows as text, and the names of the label's and the domain's columns."""
    about = TABLES[name]
    rows = pd.read_csv(folder / f"{name}.csv", dtype=str, keep_default_na=False)
    rows = rows.drop(columns="rownames", errors="ignore")  # added by the collection
    rows = rows[~rows[about["label"]].isin(["", "NA"])].reset_index(drop=True)
    for column in rows.columns.drop([about["label"], about.get("domain")], errors="ignore"):
        # A stray word among numbers is refused until the user says what it is, and is no guess.
        is_word = pd.to_numeric(rows[column], errors="coerce").isna() & ~rows[column].isin(
            ["", "NA"]
        )
        if is_word.mean() < 0.1 and rows[column][is_word].nunique() == 1:
            rows.loc[is_word, column] = ""
    if "domain" in about:
        return rows, about["label"], about["domain"]
    units = pd.factorize(rows[about["group"]])[0] if "group" in about else np.arange(len(rows))
    sites = np.random.default_rng(0).choice(["east", "north", "west"], units.max() + 1)
    return rows.assign(site=sites[units]), about["label"], "site"


def predictors(name: str, rows: pd.DataFrame, domain: str) -> list[str]:
    about = TABLES[name]
    others = [about["label"], domain, about.get("group", "")]
    others += about.get("leaks", []) + about.get("neither", [])
    return [c for c in rows.columns if not any(fnmatchcase(c, pattern) for pattern in others)]


def count_false_alarms(name: str, rows: pd.DataFrame, label: str, domain: str) -> Counter[str]:
    about, outcome = TABLES[name], outcome_of(rows, label, domain)
    real = predictors(name, rows, domain)
    lost = [column for column in real if column not in outcome.features]
    for column in outcome.features.intersection(real):
        wrong_marks = set(outcome.marks(column)) - set(map(str, about.get("gaps", [])))
        if rows[column].isin(wrong_marks).any():
            lost.append(f"{column} (blanked)")
    is_different = np.ones(len(rows), bool)
    if "group" in about:
        is_different = (rows.groupby(about["group"])[domain].transform("nunique") == 1).to_numpy()
    unscored = int((outcome.is_unscored & is_different).sum())
    leaks = [column for column in about.get("leaks", []) if column in rows]
    missed = [column for column in leaks if column in outcome.features]
    if "group" in about:
        leaks.append(about["group"])
        if outcome.group != about["group"]:
            missed.append(about["group"])
    print(f"{name}: lost {lost}, {unscored} unscored, real leaks missed {missed}", outcome.refusal)
    return Counter(
        {
            "predictors": len(real),
            "lost": len(lost),
            "different": int(is_different.sum()),
            "unscored": unscored,
            "real leaks": len(leaks),
            "real leaks missed": len(missed),
            "refused": int(bool(outcome.refusal)),
        }
    )


@dataclass
class Host:
    """A real table in which a leak is planted."""

    rows: pd.DataFrame
    classes: np.ndarray  # of the rows, as numbers
    domain: str
    random: np.random.Generator

    def chance(self, share: float) -> np.ndarray:
        return self.random.random(len(self.rows)) < share

    def in_one_site(self) -> np.ndarray:
        sites = self.rows[self.domain]
        return (sites == sites.value_counts().index[-1]).to_numpy()

    def in_rare_class(self) -> np.ndarray:
        """Flag the rows of the second commonest class."""
        return self.classes == np.argsort(-np.bincount(self.classes), kind="stable")[1]

    def subtypes(self) -> np.ndarray:
        return 10 * self.classes + self.random.integers(3, size=len(self.rows))

    def by_class(self, rising: np.ndarray) -> np.ndarray:
        """Give the lowest values to the first class, the next ones to the second, and so on."""
        order = np.lexsort((self.random.random(len(self.rows)), self.classes))
        return rising[np.argsort(order)]

    def steps(self, most: int) -> np.ndarray:
        return self.random.integers(1, most, len(self.rows)).cumsum()


LEAKING_COLUMNS: dict[str, Callable[[Host], np.ndarray]] = {
    "the label in numbers": lambda host: 10 + 5 * host.classes,
    "the label in words": lambda host: np.array([f"kind {chr(97 + c)}" for c in host.classes]),
    "the label, mistyped in 1 of 200 rows": lambda host: np.where(
        host.chance(0.005), (host.classes + 1) % (host.classes.max() + 1), host.classes
    ),
    "the label, which one site lacks": lambda host: np.where(
        host.in_one_site(), np.nan, host.classes
    ),
    "a finer label": lambda host: host.subtypes(),
    "a finer label with -9999 for gaps": lambda host: np.where(
        host.chance(0.15), -9999, host.subtypes()
    ),
    "filled in for one class": lambda host: np.where(
        host.in_rare_class(), host.random.normal(size=len(host.rows)).round(3), np.nan
    ),
    "the score that the classes were cut from": lambda host: host.by_class(
        np.sort(host.random.normal(size=len(host.rows)).round(5))
    ),
    "a counter in the classes' order": lambda host: host.by_class(np.arange(len(host.rows))),
    "accession numbers in the classes' order": lambda host: host.by_class(host.steps(999)),
    "dates of entry in the classes' order": lambda host: host.by_class(
        (np.datetime64("2001-01-01") + host.steps(4)).astype(str)
    ),
}
# The column's name, and the id of the person with each number.
PEOPLE: dict[str, tuple[str, Callable[[int], object]]] = {
    "visits of one `patient_id`": ("patient_id", lambda n: 1000 + n),
    "visits of one `id`": ("id", lambda n: 1000 + n),
    "visits under a code, in an unnamed column": (PLANTED, lambda n: f"P{n:05}"),
    "visits under a long number, in an unnamed column": (
        PLANTED,
        lambda n: 1_000_000 + n * 7_654_321 % 8_999_993,
    ),
}


def plant_leaks(name: str, rows: pd.DataFrame, label: str, domain: str) -> dict[str, bool]:
    """Return, for each kind of leak, whether it was stopped. A refusal alone does not count."""
    random = np.random.default_rng(0)
    rows = rows[[*predictors(name, rows, domain), label, domain]]
    rows = rows.sample(min(len(rows), MOST_ROWS), random_state=0).sort_index()
    host = Host(rows, pd.factorize(rows[label])[0], domain, random)
    stopped = {}
    for kind, make in LEAKING_COLUMNS.items():
        outcome = outcome_of(rows.assign(**{PLANTED: make(host)}), label, domain)
        stopped[kind] = bool(outcome.features) and PLANTED not in outcome.features
    for kind, (column, spell) in PEOPLE.items():
        people = rows.assign(**{column: [spell(n) for n in range(len(rows))]})
        visits = people.loc[people.index.repeat(random.integers(1, 4, len(people)))].copy()
        moved = random.random(len(visits)) < 0.1
        visits.loc[moved, domain] = random.choice(rows[domain], moved.sum())
        stopped[kind] = outcome_of(visits, label, domain).group == column
    # Each copy goes to another site. It is stopped if it is not scored there.
    copies = rows.sample(len(rows) // 10, random_state=1)
    sites = list(rows[domain].unique())
    copies[domain] = [sites[sites.index(site) - 1] for site in copies[domain]]
    is_unscored = outcome_of(pd.concat([rows, copies]), label, domain).is_unscored
    stopped["a tenth of the rows again at another site"] = is_unscored[len(rows) :].mean() >= 0.95
    return stopped


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=["test", "tuning"], default="test")
    arguments = parser.parse_args()
    names = PARTS[arguments.part]
    totals: Counter[str] = Counter()
    misses: dict[str, list[str]] = {}
    for name in names:
        table = load(arguments.folder.resolve(), name)
        totals.update(count_false_alarms(name, *table))
        for kind, is_stopped in plant_leaks(name, *table).items():
            misses.setdefault(kind, [])
            if not is_stopped:
                misses[kind].append(name)
    for kind, tables in misses.items():
        print(f"{kind}: missed in {len(tables)} of {len(names)}", *tables)
    planted, missed = len(misses) * len(names), sum(map(len, misses.values()))
    print(f"\n{len(names)} tables, of which {totals['refused']} were refused.")
    print(f"Real predictors lost: {totals['lost']} of {totals['predictors']}")
    print(f"Different rows not scored: {totals['unscored']} of {totals['different']}")
    print(f"Planted leaks stopped: {planted - missed} of {planted} ({1 - missed / planted:.1%})")
    print(f"The tables' own leaks missed: {totals['real leaks missed']} of {totals['real leaks']}")


if __name__ == "__main__":
    main()
