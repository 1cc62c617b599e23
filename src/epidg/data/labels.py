"""Map a dataset's labels as the study says, and refuse those that are no classes, or ambiguous."""

import re
from pathlib import Path

from epidg.core.errors import UserError
from epidg.core.wording import join_truncated, suggest
from epidg.data.account import Account
from epidg.data.samples import MISSING, Domain, name_key
from epidg.data.tables.table import label_text, setting_hint

Domains = dict[str, Domain]
LabelMap = dict[str, str | None | dict[str, str | None]]

_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")


def map_labels(domains: Domains, label_map: LabelMap, path: Path, account: Account) -> None:
    """A domain's own entries come before those for all. No label at all leaves a sample out."""
    keys = {name_key(name): name for name in domains}
    maps: dict[str, dict[str, str | None]] = {name: {} for name in domains}
    for written, entry in sorted(label_map.items(), key=lambda item: isinstance(item[1], dict)):
        if isinstance(entry, dict) and name_key(written) not in keys:
            hint = suggest(written, domains)
            raise UserError(
                f"`label_map` names the domain '{written}', but {path} has none. {hint}"
            )
        names = [keys[name_key(written)]] if isinstance(entry, dict) else list(domains)
        found = {_key(label) for name in names for label in set(domains[name].labels)}
        pairs = entry if isinstance(entry, dict) else {written: entry}
        for old, new in pairs.items():
            if _key(old) not in found:
                hint = suggest(old, sorted(found))
                raise UserError(f"`label_map` names the label '{old}', but {path} has none. {hint}")
            for name in names:
                maps[name][_key(old)] = new
    for name, domain in domains.items():
        new_of = {old: maps[name].get(_key(old), old) for old in set(domain.labels) if maps[name]}
        if new_of:
            spelt = {old: new if new == old else label_text(new) for old, new in new_of.items()}
            domain.labels = [spelt[old] or "" for old in domain.labels]
    if label_map:
        account.remarks.append(f"The labels are mapped by {_written(label_map)}.")


def drop_unlabelled(domains: Domains, label_map: LabelMap, path: Path, account: Account) -> None:
    labels = {label for domain in domains.values() for label in set(domain.labels)}
    missing = {label for label in labels if label.lower() in MISSING}
    missing -= {new for new in label_map.values() if isinstance(new, str) and new}
    doubtful = sorted(label for label in missing if label.isalpha() or label.lower() == "n/a")
    if doubtful and not all(map(_NUMBER.fullmatch, labels - missing)):
        word = doubtful[0]
        where = [d.names[d.labels.index(word)] for d in domains.values() if word in d.labels]
        raise UserError(
            f"{path}: the label '{word}' may be a class, or mean that there is none "
            f"({join_truncated(where, 3)}). To leave those rows out, "
            f"{setting_hint(f'label_map: {{{word}: ~}}')}; to keep the class, "
            f"`label_map: {{{word}: {word}}}`."
        )
    for name, domain in domains.items() if missing else ():
        pairs = list(enumerate(domain.labels))
        account.leave_out("without a label", (domain.names[n] for n, y in pairs if y in missing))
        domains[name] = domain.take([n for n, label in pairs if label not in missing])
        if not domains[name].labels:
            raise UserError(
                f"{path}: no sample of domain '{name}' has a label. Add or remove them."
            )


def refuse_regression(domains: Domains, path: Path, account: Account) -> None:
    labels = {label for domain in domains.values() for label in set(domain.labels)}
    samples = sum(len(domain.labels) for domain in domains.values())
    if len(labels) <= 5 or not all(map(_NUMBER.fullmatch, labels)):
        return
    fractions = not all(label.lstrip("-").isdecimal() for label in labels)
    if (fractions and len(labels) > 10) or len(labels) > max(0 if fractions else 10, samples / 2):
        raise UserError(
            f"{path}: the label, {join_truncated(account.roles['label'])}, has {len(labels):,} "
            "different numbers, but regression is not supported. Add a column of classes, or if "
            f"they are in another, {setting_hint('columns: {label: NAME}')}."
        )


def check_letter_case(domains: Domains, path: Path) -> None:
    """Across domains `Dog` is `dog`. Within one they might be two classes, as `A` and `a` are."""
    for name, domain in domains.items():
        seen: dict[str, str] = {}
        for label in sorted({name_key(label, keep_case=True) for label in set(domain.labels)}):
            if seen.setdefault(label.casefold(), label) != label:
                raise UserError(
                    f"{path}: domain '{name}' has both '{seen[label.casefold()]}' and '{label}'. "
                    f"If they are one class, {setting_hint('letter_case: ignore')}; "
                    "if they are two, `letter_case: keep`."
                )


def align_numbering(
    domains: Domains, first_label: dict[str, int], path: Path, account: Account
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
            account.remarks.append(f"The labels of {written} are lowered by {first}.")
    if first_label:
        return
    for low, lows in numbers.items():
        for high, highs in numbers.items():
            if len(lows) > 1 and 0 in lows and highs == {number + 1 for number in lows}:
                top = max(highs)
                clear = {name: found for name, found in numbers.items() if found & {0, top}}
                firsts = {name: int(0 not in found) for name, found in clear.items()}
                raise UserError(
                    f"{path}: the labels of '{low}' run from 0 to {max(lows)}, and those of "
                    f"'{high}' from 1 to {top}. If 1 there is 0 here, and so on, "
                    f"{setting_hint(f'first_label: {_written(firsts)}')}. If only {top} stands for "
                    f"0, `label_map: {_written({high: {top: 0}})}`. If the numbers already agree, "
                    f"`first_label: {{{low}: 0}}`."
                )


def _key(label: str) -> str:
    return name_key(label_text(label))


def _written(value: object) -> str:
    """As in a study file."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_written(item)}" for key, item in value.items()) + "}"
    return "~" if value is None else str(value)
