"""A protocol only lists what is trained on, what is then scored, and how."""

from dataclasses import dataclass, replace
from fnmatch import fnmatch

from epidg.core.wording import join_truncated, suggest
from epidg.data.readers.table import label_text
from epidg.data.samples import Kind, name_key
from epidg.runs.specs import MethodSpec
from epidg.runs.study import Study

Splits = dict[tuple[str, ...], list[str]]  # sources -> targets


@dataclass(frozen=True)
class Heading:
    """A column of a table: a method, and how its runs are scored."""

    key: str
    title: str
    spec: MethodSpec
    scorer: str
    oracle: bool = False  # its trials are chosen on the target


def headings(study: Study, kind: Kind) -> list[Heading]:
    plain = _headings(study, kind)
    oracles = [h for h in plain if study.search and h.spec.label in study.search.oracle]
    return plain + [
        replace(h, key=f"{h.key}/oracle", title=f"{h.title} (oracle)", oracle=True) for h in oracles
    ]


def _headings(study: Study, kind: Kind) -> list[Heading]:
    if not study.is_transfer:
        scorer = "validation" if study.settings.protocol == "deploy" else "accuracy"
        return [Heading(c.label, c.title, c, scorer) for c in study.specs]
    found = []
    for spec in study.specs:
        if spec.method == "untrained":
            found.append(Heading(spec.label, spec.title, spec, "svm_original"))
            continue
        given = spec.network.sees_rows(kind)
        for how in study.settings.probe.features or ("concat", "alone" if given else "mean"):
            found.append(Heading(f"{spec.label}/{how}", f"{spec.title} {how}", spec, f"svm_{how}"))
    return found


def splits_of(study: Study, domains: list[str]) -> Splits:
    if study.settings.protocol == "deploy":
        if study.settings.targets:
            raise study.error(["targets"], "`protocol: deploy` has no target. Remove it.")
        everything = _chosen(study, "sources", domains) or domains
        return {tuple(everything): everything}  # scored on their validation parts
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
    if study.settings.protocol == "k_fold":
        return _folds(study, sources or domains, targets or domains)
    if study.settings.protocol == "single_source":
        for source in sources or domains:
            if others := [domain for domain in targets or domains if domain != source]:
                splits[source,] = others
        if not splits:
            raise study.error(["targets"], "the only target is the only source. Name another.")
        return splits
    if not sources:
        raise study.error(
            ["protocol"],
            f"this protocol needs `sources: [...]`, from {join_truncated(domains, 10)}.",
        )
    if seen := [target for target in targets if target in sources]:
        raise study.error(
            ["targets"], f"'{seen[0]}' is a source too, but a target must be unseen. Remove it."
        )
    if len(sources) == len(domains):
        raise study.error(["sources"], "no domain is left to be scored. Remove one.")
    return {tuple(sources): targets or [domain for domain in domains if domain not in sources]}


def _folds(study: Study, sources: list[str], targets: list[str]) -> Splits:
    """The targets are dealt to the folds like cards, in the order of their names."""
    folds = study.settings.folds
    if folds > len(targets):
        raise study.error(
            ["folds"],
            f"{folds} folds need as many targets, and there are {len(targets)}. Lower it.",
        )
    splits: Splits = {}
    for held_out in (targets[fold::folds] for fold in range(folds)):
        if not (rest := tuple(domain for domain in sources if domain not in held_out)):
            raise study.error(["sources"], "one fold holds all the sources. Add one.")
        splits.setdefault(rest, []).extend(held_out)
    return splits


def grouped(targets: list[str], patterns: list[str]) -> list[str]:
    """The targets in one of a table's `groups`."""
    return [t for t in targets if any(t == p or fnmatch(t.lower(), p.lower()) for p in patterns)]


def _chosen(study: Study, key: str, domains: list[str]) -> list[str]:
    """In the dataset's order, so that reordering the list changes no run."""
    known = {name_key(domain): domain for domain in domains}
    written: list[str] = getattr(study.settings, key)
    # `7` and `007` find each other, unless the data has both.
    by_number = {label_text(domain): name_key(domain) for domain in domains}
    wanted = set()
    for name in written:
        if not (
            found := name_key(name) if name_key(name) in known else by_number.get(label_text(name))
        ):
            raise study.error([key], f"there is no domain '{name}'. {suggest(name, domains)}")
        wanted.add(found)
    return [domain for domain in domains if name_key(domain) in wanted]
