"""Check a study against the labels of its data."""

from itertools import cycle

from epidg.core.wording import join_truncated, suggest
from epidg.data.own import OwnSettings
from epidg.data.readers.table import label_text
from epidg.data.samples import name_key
from epidg.study.study import Study


def check_spelling(study: Study, source: OwnSettings, counts: dict[str, dict[str, int]]) -> None:
    """Raise UserError if one domain seems to spell the classes differently from the others.

    The sign is that it lacks labels that all others have, and has many samples with labels that no
    other has. `counts` holds each domain's samples by label.
    """
    for domain, sizes in counts.items():
        others = [set(labels) for name, labels in counts.items() if name != domain]
        lacking = sorted(set.intersection(*others) - sizes.keys()) if others else []
        only_here = sorted(sizes.keys() - set().union(*others) - source.mapped_labels())
        samples = sum(sizes[label] for label in only_here)
        if lacking and samples >= max(5, sum(sizes.values()) / 10):
            pairs = ", ".join(
                f"{here}: {elsewhere}" for here, elsewhere in zip(only_here, cycle(lacking))
            )
            raise study.error(
                ["dataset"],
                f"only '{domain}' has the labels {join_truncated(only_here)}, and only it lacks "
                f"{join_truncated(lacking)}. If they are the same classes, say which is which, as "
                f"in `label_map: {{{domain}: {{{pairs}}}}}`. If they are not, map each to itself.",
            )


def positive_label(study: Study, counts: dict[str, int]) -> str:
    """Return the key of `counts` that `dataset.positive` names, or "" if the study names none."""
    if isinstance(study.source, str) or not (written := study.source.positive):
        return ""
    place = ["dataset", "positive"]
    if len(counts) != 2:
        raise study.error(
            place, "this needs two classes that all domains share. Remove it, or use `label_map`."
        )
    for label in (name_key(written, keep_case=True), name_key(label_text(written))):
        if label in counts:
            return label
    raise study.error(place, f"the sources have no class '{written}'. {suggest(written, counts)}")
