"""How a user's data was read. Nothing is guessed or left out without an entry here."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Self

from epidg.core.files import Json
from epidg.core.wording import join_truncated, plural

BY_THE_STUDY = "left out by the study"
_SHAREABLE = re.compile(r"(column|array|sheet) |[\d,]+ files? or rows?$")


@dataclass
class ReadReport:
    roles: dict[str, list[str]] = field(default_factory=dict)  # such as {"label": ["outcome"]}
    features: list[str] = field(default_factory=list)  # their columns, as the file spells them
    feature_keys: list[str] = field(default_factory=list)  # the names that a model knows them by
    categorical: list[str] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)
    date_orders: list[str] = field(default_factory=list)  # `day` or `month`, whichever is first
    gaps: list[str] = field(default_factory=list)  # the features with missing values
    doubts: dict[str, list[str]] = field(default_factory=dict)  # the features that each is about
    encodings: list[str] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)  # files, rows, columns; by reason
    remarks: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, content: Json) -> Self:
        return cls(**{one.name: content[one.name] for one in fields(cls) if one.name in content})

    def leave_out(self, why: str, what: Iterable[object]) -> None:
        """`why` follows "Not used, being"."""
        if items := list(map(str, what)):
            self.left_out[why] = _union(self.left_out.get(why, []), items)

    def add(self, other: "ReadReport") -> None:
        for name, theirs in vars(other).items():
            ours = getattr(self, name)
            if isinstance(theirs, dict):
                ours |= {key: _union(ours.get(key, []), items) for key, items in theirs.items()}
            else:
                setattr(self, name, _union(ours, theirs))

    def shareable(self) -> Self:
        """Count the files and rows that were left out, since a file's name may be a patient's."""
        left_out = {}
        for why, items in self.left_out.items():
            left_out[why] = [item for item in items if _SHAREABLE.match(item)]
            if counted := len(items) - len(left_out[why]):
                left_out[why].append(plural(counted, "file or row", "files or rows"))
        return replace(self, left_out=left_out)

    def notes(self, limit: int = 5) -> list[str]:
        """Return what a table's reader must know too."""
        lines = [
            f"Not used, being {why}: {join_truncated(items, limit)}."
            for why, items in self.left_out.items()
        ]
        if self.gaps:
            columns = join_truncated(self.gaps, limit)
            lines.append(f"Gaps are filled from the sources' training rows, in {columns}.")
        return lines + self.remarks

    def lines(self, limit: int) -> list[str]:
        """Return all of it, with at most `limit` items in each list."""
        roles = [f"{role}: {join_truncated(found, limit)}" for role, found in self.roles.items()]
        roles += [f"encoding: {', '.join(self.encodings)}"] if self.encodings else []
        lines = [f"Read with {'; '.join(roles)}."] if roles else []
        lists = {
            plural(len(self.features), "feature"): self.features,
            "Of those, categories": self.categorical,
            "Of those, dates, as numbers of days": self.dates,
        }
        lines += [f"{name}: {join_truncated(its, limit)}." for name, its in lists.items() if its]
        lines += [
            f"Kept as a feature: {join_truncated(names, limit)}. {doubt}"
            for doubt, names in self.doubts.items()
        ]
        return lines + self.notes(limit)


def _union(first: list[str], second: list[str]) -> list[str]:
    return list(dict.fromkeys([*first, *second]))
