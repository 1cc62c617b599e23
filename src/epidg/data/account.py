"""How a user's data was read. Nothing is guessed or left out without an entry here."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from epidg.core.wording import join_truncated, plural


@dataclass
class Account:
    roles: dict[str, list[str]] = field(default_factory=dict)  # such as {"label": ["outcome"]}
    features: list[str] = field(default_factory=list)  # their columns, as the file spells them
    feature_keys: list[str] = field(default_factory=list)  # the names that a model knows them by
    categorical: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  # the features with missing values
    encodings: list[str] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)  # files, rows, columns; by reason
    remarks: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def leave_out(self, why: str, what: Iterable[object]) -> None:
        """`why` follows "Not used, being"."""
        if items := list(map(str, what)):
            self.left_out[why] = _union(self.left_out.get(why, []), items)

    def add(self, other: "Account") -> None:
        for name, theirs in vars(other).items():
            ours = getattr(self, name)
            if isinstance(theirs, dict):
                ours |= {key: _union(ours.get(key, []), items) for key, items in theirs.items()}
            else:
                setattr(self, name, _union(ours, theirs))

    def notes(self, limit: int = 5) -> list[str]:
        """What a table's reader must know too."""
        lines = [
            f"Not used, being {why}: {join_truncated(items, limit)}."
            for why, items in self.left_out.items()
        ]
        if self.gaps:
            columns = join_truncated(self.gaps, limit)
            lines.append(f"Gaps are filled from the sources' training rows, in {columns}.")
        return lines + self.remarks

    def lines(self, limit: int) -> list[str]:
        """With at most `limit` items in each list."""
        roles = [f"{role}: {join_truncated(found, limit)}" for role, found in self.roles.items()]
        roles += [f"encoding: {', '.join(self.encodings)}"] if self.encodings else []
        lines = [f"Read with {'; '.join(roles)}."] if roles else []
        if self.features:
            count = plural(len(self.features), "feature")
            lines.append(f"{count}: {join_truncated(self.features, limit)}.")
        if self.categorical:
            lines.append(f"Of those, categories: {join_truncated(self.categorical, limit)}.")
        return lines + self.notes(limit) + [f"Warning: {warning}" for warning in self.warnings]


def _union(first: list[str], second: list[str]) -> list[str]:
    return list(dict.fromkeys([*first, *second]))
