"""The settings that `epidg new` writes for a table: every column's role, and the marks of gaps."""

from dataclasses import dataclass, field
from pathlib import Path

from epidg.core.files import Json
from epidg.data.readers import reading
from epidg.data.readers.columns import features
from epidg.data.readers.columns.column import Column
from epidg.data.readers.columns.roles import METADATA, Roles
from epidg.data.readers.table import TableSettings

_MOST_LISTED = 100  # With more features than this, a study lists only the columns to ignore.


@dataclass
class Proposal:
    """The proposed `columns` and `missing` settings, and the comments to write beside them."""

    columns: Json = field(default_factory=dict)
    missing: dict[str, list[float]] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # the reason, by column
    doubts: dict[str, str] = field(default_factory=dict)  # by column


def find_roles(files: list[Path], settings: TableSettings) -> tuple[Json, list[reading.Part]]:
    """Parse the files, and guess the columns of the label and the domain.

    Return the name of each role's column, and the parsed files for `propose`.
    """
    parts = reading.read_parts(files, settings, guess=True)
    frames = [part for part in parts if isinstance(part, Roles)]
    return _roles(frames) if frames else {}, parts


def _roles(frames: list[Roles]) -> Json:
    """Return the column's name for each role, like `label`, if all the files have that column."""
    first = frames[0]
    return {
        role: first.frame.names[place]
        for role, place in first.places.items()
        if all(first.frame.names[place] in other.frame.names for other in frames)
    }


def propose(parts: list[reading.Part], settings: TableSettings) -> Proposal:
    """Return the column settings to write into a new study of these parsed files or sheets.

    The columns are judged as a run would judge them. The result also lists values like -999 that
    may stand for a missing value.
    """
    proposal = Proposal(settings.columns.changed("categorical"))
    if frames := [part for part in parts if isinstance(part, Roles)]:
        columns = features.survey(frames, settings, lambda domain: True)
        features.fill(frames, columns)
        proposal = _spelt_out(frames, columns)
    tables = reading.aligned(parts, settings, False, lambda domain: True)
    proposal.missing = reading.suspected_gaps(tables, settings, lambda domain: True)
    return proposal


def _spelt_out(frames: list[Roles], columns: list[Column]) -> Proposal:
    """Turn the decisions to keep or drop each column into proposed settings for a new study.

    These are the roles' columns, and the lists `features`, `categorical` and `ignore`.
    """
    proposal = Proposal(_roles(frames))
    kept = [column for column in columns if column.verdict.action == "keep"]
    proposal.doubts = {c.name: c.verdict.doubt for c in kept if c.verdict.doubt}
    with_roles = {roles.frame.names[place] for roles in frames for place in roles.places.values()}
    proposal.left_out = {
        c.name: c.verdict.reason for c in columns if c not in kept and c.name not in with_roles
    }
    for roles in frames:
        proposal.left_out |= {roles.frame.names[place]: roles.why_unused for place in roles.unused}
    names, ignored = [column.name for column in kept], list(filter(None, proposal.left_out))
    in_every_file = all(set(names) <= set(roles.frame.names) for roles in frames)
    if names and in_every_file and len(set(names)) == len(names) <= _MOST_LISTED:
        proposal.columns["features"] = names
    if categorical := [column.name for column in kept if column.kind == "category"]:
        proposal.columns["categorical"] = categorical
    if ignored and ("path" not in proposal.columns or len(ignored) <= METADATA):
        proposal.columns["ignore"] = ignored
    return proposal
