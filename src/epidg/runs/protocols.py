"""A protocol only lists splits: which domains are trained on, and which are then scored."""

from epidg.data.samples import name_key
from epidg.errors import some, suggest
from epidg.runs.study import Study

Splits = dict[tuple[str, ...], list[str]]  # sources -> targets


def splits_of(study: Study, domains: list[str]) -> Splits:
    if len(domains) < 2:
        raise study.error(
            ["dataset"],
            f"it has one domain, '{domains[0]}', and a study needs two or more. If the domains "
            "are inside that folder, add it to the path. A table needs a `domain` column.",
        )
    sources, targets = _chosen(study, "sources", domains), _chosen(study, "targets", domains)
    splits: Splits = {}
    if study.settings.protocol == "leave_one_out":
        for target in targets or domains:
            rest = tuple(domain for domain in sources or domains if domain != target)
            if not rest and not targets:
                continue  # the only source cannot be left out
            if not rest:
                raise study.error(["sources"], f"leaving out '{target}' leaves no source. Add one.")
            splits.setdefault(rest, []).append(target)
        return splits
    if not sources:
        raise study.error(
            ["protocol"], f"this protocol needs `sources: [...]`, from {some(domains, 10)}."
        )
    if seen := [target for target in targets if target in sources]:
        raise study.error(
            ["targets"], f"'{seen[0]}' is a source too, but a target must be unseen. Remove it."
        )
    if len(sources) == len(domains):
        raise study.error(["sources"], "no domain is left to be scored. Remove one.")
    return {tuple(sources): targets or [domain for domain in domains if domain not in sources]}


def _chosen(study: Study, key: str, domains: list[str]) -> list[str]:
    """In the dataset's order, so that reordering the list changes no run."""
    known = {name_key(domain): domain for domain in domains}
    written: list[str] = getattr(study.settings, key)
    for name in written:
        if name_key(name) not in known:
            raise study.error([key], f"there is no domain '{name}'. {suggest(name, domains)}")
    wanted = {name_key(name) for name in written}
    return [domain for domain in domains if name_key(domain) in wanted]
