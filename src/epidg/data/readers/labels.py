"""Map a dataset's labels as the study says, and refuse those that are no classes, or ambiguous."""

import re
from collections import Counter
from difflib import get_close_matches
from pathlib import Path
from unicodedata import normalize

from epidg.core.wording import join_truncated, suggest
from epidg.data.cures import NeedsSetting
from epidg.data.read_report import ReadReport
from epidg.data.readers.table import code_text, label_text
from epidg.data.samples import MISSING, Domain, name_key
from epidg.errors import UserError

Domains = dict[str, Domain]
LabelMap = dict[str, str | None | dict[str, str | None]]

_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")


def map_labels(
    domains: Domains, label_map: LabelMap, path: Path, report: ReadReport, is_strict: bool
) -> None:
    """A domain's own entries come before those for all. No label at all leaves a sample out.

    If it `is_strict`, an entry that matches nothing is refused as a misspelling.
    """
    keys = {name_key(name): name for name in domains}
    maps: dict[str, dict[str, str | None]] = {name: {} for name in domains}
    for written, entry in sorted(label_map.items(), key=lambda item: isinstance(item[1], dict)):
        if isinstance(entry, dict) and name_key(written) not in keys:
            if not is_strict:
                continue
            hint = suggest(written, domains)
            raise UserError(
                f"`label_map` names the domain '{written}', but {path} has none. {hint}"
            )
        names = [keys[name_key(written)]] if isinstance(entry, dict) else list(domains)
        found = {name_key(label) for name in names for label in set(domains[name].labels)}
        pairs = entry if isinstance(entry, dict) else {written: entry}
        for old, new in pairs.items():
            # `7` and `007` find each other, unless the data has both.
            alike = [key for key in found if label_text(key) == name_key(label_text(old))]
            keys_of_old = [name_key(old)] if name_key(old) in found else alike
            if is_strict and not keys_of_old:
                hint = suggest(old, sorted(found))
                raise UserError(f"`label_map` names the label '{old}', but {path} has none. {hint}")
            for name in names:
                maps[name] |= dict.fromkeys(keys_of_old, new)
    for name, domain in domains.items():
        new_of = {
            old: maps[name].get(name_key(old), old) for old in set(domain.labels) if maps[name]
        }
        if new_of:
            spelt = {old: new if new == old else code_text(new) for old, new in new_of.items()}
            domain.labels = [spelt[old] or "" for old in domain.labels]
    if label_map:
        report.remarks.append(f"The labels are mapped by {_written(label_map)}.")


def drop_unlabelled(domains: Domains, label_map: LabelMap, path: Path, report: ReadReport) -> None:
    labels = {label for domain in domains.values() for label in set(domain.labels)}
    missing = {label for label in labels if label.lower() in MISSING}
    missing -= {new for new in label_map.values() if isinstance(new, str) and new}
    doubtful = sorted(label for label in missing if label.isalpha() or label.lower() == "n/a")
    if doubtful and not all(map(_NUMBER.fullmatch, labels - missing)):
        word = doubtful[0]
        where = [d.names[d.labels.index(word)] for d in domains.values() if word in d.labels]
        raise NeedsSetting(
            f"{path}: the label '{word}' may be a class, or mean that there is none "
            f"({join_truncated(where, 3)}).",
            {
                "To leave those rows out": {"label_map": {word: None}},
                "To keep the class": {"label_map": {word: word}},
            },
        )
    for name, domain in domains.items() if missing else ():
        pairs = list(enumerate(domain.labels))
        report.leave_out("not labelled", (domain.names[n] for n, y in pairs if y in missing))
        domains[name] = domain.take([n for n, label in pairs if label not in missing])
        if not domains[name].labels:
            raise UserError(
                f"{path}: no sample of domain '{name}' has a label. Add or remove them."
            )


def refuse_regression(domains: Domains, path: Path, report: ReadReport) -> None:
    labels = {label for domain in domains.values() for label in set(domain.labels)}
    samples = sum(len(domain.labels) for domain in domains.values())
    if len(labels) <= 5 or not all(map(_NUMBER.fullmatch, labels)):
        return
    fractions = not all(label.lstrip("-").isdecimal() for label in labels)
    if (fractions and len(labels) > 10) or len(labels) > max(0 if fractions else 10, samples / 2):
        raise UserError(
            f"{path}: the label, {join_truncated(report.roles['label'])}, has {len(labels):,} "
            "different numbers, but regression is not supported. Add a column of classes, or "
            "give the column that has them as the study's `label`."
        )


def match_leading_zeros(domains: Domains) -> None:
    """`01` in one domain is `1` in another. If a domain has both, they are two classes."""
    own = [set(domain.labels) for domain in domains.values()]
    everywhere = set().union(*own)
    short = {label: label_text(label) for label in everywhere if label.isdecimal()}
    for label, number in short.items():
        spellings = {other for other in short if short[other] == number}
        if label != number and len(spellings) > 1 and all(len(spellings & its) < 2 for its in own):
            for domain in domains.values():
                domain.labels = [number if text == label else text for text in domain.labels]


def refuse_misspellings(domains: Domains, path: Path, letter_case: str, named: set[str]) -> None:
    """Across domains `Dog` is `dog`. Within one they might be two classes, as `A` and `a` are.

    A label that `label_map` has `named` is meant as it is.
    """
    counts: Counter[str] = Counter()
    for name, domain in domains.items():
        seen: dict[str, str] = {}
        for label, samples in sorted(Counter(domain.labels).items()):
            key = name_key(label, keep_case=True)
            if seen.setdefault(key.casefold(), key) != key and letter_case == "auto":
                raise NeedsSetting(
                    f"{path}: domain '{name}' has both '{seen[key.casefold()]}' and '{key}'.",
                    {
                        "If they are one class": {"letter_case": "ignore"},
                        "If they are two": {"letter_case": "keep"},
                    },
                )
            counts[key.casefold()] += samples
    by_letters: dict[str, str] = {}
    for label, samples in counts.most_common():
        letters = re.sub(
            r"[.,;:!'\"_]+$|^['\"]|[\u200b-\u200d\ufeff]", "", normalize("NFKC", label)
        )
        meant = by_letters.setdefault(letters, label)
        if meant == label and samples <= 2 and not re.search(r"\d", label):
            common = [other for other in by_letters.values() if counts[other] >= 10]
            within = [other for other in common if len(other) > 2 and other in label]
            meant = (get_close_matches(label, common, 1, 0.82) or within or [label])[0]
        if meant != label and label not in named:
            places = (
                d.names[n]
                for d in domains.values()
                for n, y in enumerate(d.labels)
                if name_key(y) == label
            )
            raise NeedsSetting(
                f"{path}: the label '{label}' ({next(places)}) looks like '{meant}'.",
                {
                    "If it is a misspelling": {"label_map": {label: meant}},
                    "If it is a class of its own": {"label_map": {label: label}},
                },
            )


def align_numbering(
    domains: Domains, first_label: dict[str, int], path: Path, report: ReadReport
) -> None:
    """One file may count its classes from 0 and the next from 1, which would shift them all."""
    labels = {name: set(domain.labels) for name, domain in domains.items()}
    numbers = {d: set(map(int, found)) for d, found in labels.items() if "".join(found).isdecimal()}
    by_key = {name_key(domain): domain for domain in numbers}
    for written, first in first_label.items():
        if name_key(written) not in by_key:
            raise UserError(
                f"`first_label` names '{written}', but {path} has no such domain with numbers as "
                f"labels. {suggest(written, numbers)}"
            )
        domain = domains[by_key[name_key(written)]]
        domain.labels = [str(int(label) - first) for label in domain.labels]
        if first:
            report.remarks.append(f"The labels of {written} are lowered by {first}.")
    if first_label:
        return
    for low, lows in numbers.items():
        for high, highs in numbers.items():
            top = max(highs)
            is_shifted = len(lows) > 1 and 0 in lows - highs and top == max(lows) + 1
            if is_shifted and not any({0, top} <= found for found in numbers.values()):
                clear = {name: found for name, found in numbers.items() if found & {0, top}}
                firsts = {name: int(0 not in found) for name, found in clear.items()}
                raise NeedsSetting(
                    f"{path}: the labels of '{low}' run from 0 to {max(lows)}, and those of "
                    f"'{high}' from {min(highs)} to {top}.",
                    {
                        "If 1 there is 0 here, and so on": {"first_label": firsts},
                        f"If only {top} stands for 0": {"label_map": {high: {top: 0}}},
                        "If the numbers already agree": {"first_label": {low: 0}},
                    },
                )


def refuse_groups_in_two_parts(domains: Domains, path: Path, report: ReadReport) -> None:
    for name, domain in domains.items():
        first: dict[str, str] = {}
        pairs = zip(domain.groups, domain.parts, strict=True) if any(domain.parts) else ()
        for group, part in dict.fromkeys(pairs):
            if group and first.setdefault(group, part or "train") != (part or "train"):
                cures = {
                    case: {"columns": {"ignore": report.roles[role]}}
                    for role, case in (
                        ("split", "To have the groups split for you"),
                        ("group", "If the column names no groups"),
                    )
                    if role in report.roles
                }
                raise NeedsSetting(
                    f"{path}: group '{group}' of domain '{name}' is in "
                    f"{' and '.join(sorted([first[group], part or 'train']))}. Put each group in "
                    "one part.",
                    cures,
                )


def _written(value: object) -> str:
    """As in a study file."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_written(item)}" for key, item in value.items()) + "}"
    return "~" if value is None else str(value)
