"""Refuse data that could be read in two ways, or whose splits would leak."""

from collections import defaultdict
from pathlib import Path

from epidg.core.errors import UserError
from epidg.core.wording import suggest
from epidg.data.layout import Domains
from epidg.data.samples import name_key
from epidg.data.tables.table import setting_hint


def check_letter_case(domains: Domains, path: Path) -> None:
    """Across domains `Dog` is `dog`. Within one they might be two classes, as `A` and `a` are."""
    for domain, samples in domains.items():
        seen: dict[str, str] = {}
        for label in sorted({name_key(sample.label, keep_case=True) for sample in samples}):
            if seen.setdefault(label.casefold(), label) != label:
                raise UserError(
                    f"{path}: domain '{domain}' has both '{seen[label.casefold()]}' and '{label}'. "
                    f"If they are one class, {setting_hint('letter_case: ignore')}; "
                    "if they are two, `letter_case: keep`."
                )


def align_numbering(domains: Domains, first_label: dict[str, int], path: Path) -> None:
    """One file may count its classes from 0 and the next from 1, which would shift them all."""
    labels = {domain: {sample.label for sample in samples} for domain, samples in domains.items()}
    numbers = {d: set(map(int, found)) for d, found in labels.items() if "".join(found).isdecimal()}
    by_key = {name_key(domain): domain for domain in numbers}
    for written, first in first_label.items():
        if name_key(written) not in by_key:
            raise UserError(
                f"`first_label` names '{written}', but {path} has no such domain with numbers as "
                f"labels. {suggest(written, numbers)}"
            )
        for sample in domains[by_key[name_key(written)]]:
            sample.label = str(int(sample.label) - first)
    if first_label:
        return
    for low, lows in numbers.items():
        for high, highs in numbers.items():
            if 0 in lows and highs == {number + 1 for number in lows}:
                firsts = ", ".join(f"{name}: {min(1, *found)}" for name, found in numbers.items())
                raise UserError(
                    f"{path}: the labels of '{low}' run from 0 to {max(lows)}, and those of "
                    f"'{high}' from 1 to {max(highs)}. If they are the same classes, "
                    f"{setting_hint(f'first_label: {{{firsts}}}')}; if the numbers already agree, "
                    f"`first_label: {{{low}: 0}}`."
                )


def check_groups(domains: Domains, path: Path) -> None:
    for domain, samples in domains.items():
        parts: dict[str, set[str]] = defaultdict(set)
        for sample in samples:
            parts[sample.group].add(sample.part or "train")
        for group, found in parts.items():
            if group and len(found) > 1:
                raise UserError(
                    f"{path}: group '{group}' of domain '{domain}' is in "
                    f"{' and '.join(sorted(found))}. Put each group in one part, or have them "
                    f"split for you: {setting_hint('columns: {ignore: [split]}')}."
                )
