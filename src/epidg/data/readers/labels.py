"""Map a dataset's labels as the study says, and refuse labels that are ambiguous or not classes."""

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
    """Replace the domains' labels as `label_map` says. A label mapped to None becomes "".

    An entry for one domain overrides an entry for all. With `is_strict`, an entry that matches
    nothing is refused as a misspelling.
    """
    for name, new_labels in _maps_by_domain(domains, label_map, path, is_strict).items():
        if not new_labels:
            continue
        replacements = {}
        for old in set(domains[name].labels):
            new = new_labels.get(name_key(old), old)
            replacements[old] = old if new == old else code_text(new)
        domains[name].labels = [replacements[old] for old in domains[name].labels]
    if label_map:
        report.remarks.append(f"The labels are mapped by {_written(label_map)}.")


def _maps_by_domain(
    domains: Domains, label_map: LabelMap, path: Path, is_strict: bool
) -> dict[str, dict[str, str | None]]:
    """Expand the setting `label_map` into `{domain: {normalised old label: new label}}`.

    With `is_strict`, raise an error if it names a domain or a label that the data does not have.
    """
    domain_by_key = {name_key(name): name for name in domains}
    maps: dict[str, dict[str, str | None]] = {name: {} for name in domains}
    # The entries for one domain are applied last, so that they win.
    for written, entry in sorted(label_map.items(), key=lambda item: isinstance(item[1], dict)):
        if not isinstance(entry, dict):
            names, pairs = list(domains), {written: entry}
        elif name_key(written) in domain_by_key:
            names, pairs = [domain_by_key[name_key(written)]], entry
        elif is_strict:
            hint = suggest(written, domains)
            raise UserError(
                f"`label_map` names the domain '{written}', but {path} has none. {hint}"
            )
        else:
            continue
        present = {name_key(label) for name in names for label in set(domains[name].labels)}
        for old, new in pairs.items():
            # `7` matches `007` and the other way round, unless the data has both.
            alike = [key for key in present if label_text(key) == name_key(label_text(old))]
            keys_of_old = [name_key(old)] if name_key(old) in present else alike
            if is_strict and not keys_of_old:
                hint = suggest(old, sorted(present))
                raise UserError(f"`label_map` names the label '{old}', but {path} has none. {hint}")
            for name in names:
                maps[name] |= dict.fromkeys(keys_of_old, new)
    return maps


def drop_unlabelled(domains: Domains, label_map: LabelMap, path: Path, report: ReadReport) -> None:
    """Remove the samples that have no label, and list them in the report.

    A label like `NA` among other words could be a class, so the user is asked about it.
    """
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
    if not missing:
        return
    for name, domain in domains.items():
        pairs = list(enumerate(domain.labels))
        report.leave_out("not labelled", (domain.names[n] for n, y in pairs if y in missing))
        domains[name] = domain.take([n for n, label in pairs if label not in missing])
        if not domains[name].labels:
            raise UserError(
                f"{path}: no sample of domain '{name}' has a label. Add or remove them."
            )


def refuse_regression(domains: Domains, path: Path, report: ReadReport) -> None:
    """Raise an error if the labels are so many different numbers that they are not classes."""
    labels = {label for domain in domains.values() for label in set(domain.labels)}
    samples = sum(len(domain.labels) for domain in domains.values())
    if len(labels) <= 5 or not all(map(_NUMBER.fullmatch, labels)):
        return
    are_whole = all(label.lstrip("-").isdecimal() for label in labels)
    most_classes = max(10, samples / 2) if are_whole else min(10, samples / 2)
    if len(labels) > most_classes:
        raise UserError(
            f"{path}: the label, {join_truncated(report.roles['label'])}, has {len(labels):,} "
            "different numbers, but regression is not supported. Add a column of classes, or "
            "give the column that has them as the study's `label`."
        )


def match_leading_zeros(domains: Domains) -> None:
    """Rename the label `01` to `1` if another domain spells that number differently.

    If one domain has two spellings of a number, they are two classes, and stay as they are.
    """
    labels_by_domain = [set(domain.labels) for domain in domains.values()]
    all_labels = set().union(*labels_by_domain)
    numbers = {label: label_text(label) for label in all_labels if label.isdecimal()}
    for label, number in numbers.items():
        spellings = {other for other in numbers if numbers[other] == number}
        if label == number or len(spellings) == 1:
            continue
        if all(len(spellings & labels) < 2 for labels in labels_by_domain):
            for domain in domains.values():
                domain.labels = [number if text == label else text for text in domain.labels]


def refuse_misspellings(domains: Domains, path: Path, letter_case: str, named: set[str]) -> None:
    """Raise an error if a label looks like a misspelling of a commoner one.

    Across domains `Dog` is `dog`. Within one domain they might be two classes, as `A` and `a` are,
    so `letter_case` must say which. The labels in `named` come from `label_map`, and are trusted.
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
        # Remove stray punctuation at the ends, and invisible characters.
        letters = re.sub(
            r"[.,;:!'\"_]+$|^['\"]|[\u200b-\u200d\ufeff]", "", normalize("NFKC", label)
        )
        meant = by_letters.setdefault(letters, label)
        if meant == label and samples <= 2 and not re.search(r"\d", label):
            common = [other for other in by_letters.values() if counts[other] >= 10]
            within = [other for other in common if len(other) > 2 and other in label]
            if similar := get_close_matches(label, common, 1, 0.82) or within:
                meant = similar[0]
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
    """Lower each domain's numeric labels by its `first_label`, so that all count from 0.

    Without that setting, raise an error if one domain seems to count from 0 and another from 1.
    """
    numbers = {}
    for name, domain in domains.items():
        labels = set(domain.labels)
        if "".join(labels).isdecimal():
            numbers[name] = set(map(int, labels))
    if not first_label:
        _refuse_shifted_numbers(numbers, path)
    by_key = {name_key(name): name for name in numbers}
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


def _refuse_shifted_numbers(numbers: dict[str, set[int]], path: Path) -> None:
    """Raise an error if one domain's labels run from 0 to n, and another's from 1 to n + 1."""
    for low, low_labels in numbers.items():
        for high, high_labels in numbers.items():
            top = max(high_labels)
            only_low_has_zero = 0 in low_labels and 0 not in high_labels
            is_shifted = len(low_labels) > 1 and only_low_has_zero and top == max(low_labels) + 1
            # A domain with both ends shows that the others merely lack a class.
            if not is_shifted or any({0, top} <= labels for labels in numbers.values()):
                continue
            firsts = {
                name: 0 if 0 in labels else 1
                for name, labels in numbers.items()
                if 0 in labels or top in labels
            }
            raise NeedsSetting(
                f"{path}: the labels of '{low}' run from 0 to {max(low_labels)}, and those of "
                f"'{high}' from {min(high_labels)} to {top}.",
                {
                    "If 1 there is 0 here, and so on": {"first_label": firsts},
                    f"If only {top} stands for 0": {"label_map": {high: {top: 0}}},
                    "If the numbers already agree": {"first_label": {low: 0}},
                },
            )


def refuse_groups_in_two_parts(domains: Domains, path: Path, report: ReadReport) -> None:
    """Raise an error if the data's own split puts one group of a domain in two parts."""
    cures = {}
    if "split" in report.roles:
        cures["To have the groups split for you"] = {"columns": {"ignore": report.roles["split"]}}
    if "group" in report.roles:
        cures["If the column names no groups"] = {"columns": {"ignore": report.roles["group"]}}
    for name, domain in domains.items():
        if not any(domain.parts):
            continue
        first_part: dict[str, str] = {}
        for group, given_part in dict.fromkeys(zip(domain.groups, domain.parts, strict=True)):
            part = given_part or "train"
            if group and first_part.setdefault(group, part) != part:
                both = " and ".join(sorted([first_part[group], part]))
                raise NeedsSetting(
                    f"{path}: group '{group}' of domain '{name}' is in {both}. Put each group in "
                    "one part.",
                    cures,
                )


def _written(value: object) -> str:
    """Format a label map as a study's file would have it, like `{10: 0, other: ~}`."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_written(item)}" for key, item in value.items()) + "}"
    return "~" if value is None else str(value)
