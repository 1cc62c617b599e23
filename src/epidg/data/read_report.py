"""How a user's data was read. Nothing is guessed or left out without an entry here."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Self

from epidg.core.files import Json
from epidg.core.wording import join_truncated, join_with_and, plural

BY_THE_STUDY = "left out by the study"
# A skipped item that may be named in git: a column, an array, a sheet, or a count of other items.
_SHAREABLE = re.compile(r"(column|array|sheet) |[\d,]+ files? or rows?$")


@dataclass
class ReadReport:
    """What a reader decided about the data: the columns' roles, and what it skipped and why."""

    roles: dict[str, list[str]] = field(default_factory=dict)  # such as {"label": ["outcome"]}
    features: list[str] = field(default_factory=list)  # their columns, as the file spells them
    feature_keys: list[str] = field(default_factory=list)  # the names that a model knows them by
    categorical: list[str] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)
    date_orders: list[str] = field(default_factory=list)  # `day` or `month`, whichever is first
    gaps: list[str] = field(default_factory=list)  # the features with missing values
    doubts: dict[str, list[str]] = field(default_factory=dict)  # for each doubt, its features
    encodings: list[str] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)  # files, rows, columns; by reason
    remarks: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, content: Json) -> Self:
        """Read a stored report. A key that an earlier release did not write gets its default."""
        return cls(**{key.name: content[key.name] for key in fields(cls) if key.name in content})

    def leave_out(self, why: str, what: Iterable[object]) -> None:
        """Note skipped files, rows or columns. `why` completes "Skipped, because it is ..."."""
        if items := list(map(str, what)):
            self.left_out[why] = _union(self.left_out.get(why, []), items)

    def add(self, other: "ReadReport") -> None:
        """Merge another file's report into this one, without repeating an item."""
        for name, added in vars(other).items():
            present = getattr(self, name)
            if isinstance(added, dict):
                for key, items in added.items():
                    present[key] = _union(present.get(key, []), items)
            else:
                setattr(self, name, _union(present, added))

    def shareable(self) -> Self:
        """Return a copy that counts the skipped files and rows, and does not name them.

        The copy can go into git. A file's name could not, because it may be a patient's name.
        """
        left_out = {}
        for why, items in self.left_out.items():
            left_out[why] = [item for item in items if _SHAREABLE.match(item)]
            if counted := len(items) - len(left_out[why]):
                left_out[why].append(plural(counted, "file or row", "files or rows"))
        return replace(self, left_out=left_out)

    def notes(self, limit: int = 5) -> list[str]:
        """Return the sentences that go under a table of results: what was skipped or filled in."""
        lines = [
            f"Skipped, because it is {why}: {join_truncated(items, limit)}."
            for why, items in self.left_out.items()
        ]
        if self.gaps:
            columns = join_truncated(self.gaps, limit)
            lines.append(f"Gaps are filled from the sources' training rows, in {columns}.")
        return lines + self.remarks

    def lines(self, limit: int) -> list[str]:
        """Return the whole report as sentences, with at most `limit` items in each list."""
        roles = [
            f"the {role} from {join_truncated(names, limit)}" for role, names in self.roles.items()
        ]
        lines = [f"Read {join_with_and(roles, len(roles))}."] if roles else []
        if self.encodings:
            lines.append(f"Text encoding: {', '.join(self.encodings)}.")
        lists = {
            plural(len(self.features), "feature"): self.features,
            "These features are categories": self.categorical,
            "These features are dates, counted in days": self.dates,
        }
        for heading, names in lists.items():
            if names:
                lines.append(f"{heading}: {join_truncated(names, limit)}.")
        lines += [
            f"Kept as a feature: {join_truncated(names, limit)}. {doubt}"
            for doubt, names in self.doubts.items()
        ]
        return lines + self.notes(limit)


def _union(first: list[str], second: list[str]) -> list[str]:
    """Join two lists in their order, and keep only the first of equal items."""
    return list(dict.fromkeys([*first, *second]))
