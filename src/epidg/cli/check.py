"""`epidg check`: plan a study and read all of its data, before any time is spent on training."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from epidg.checks import selfcheck
from epidg.checks.audit import Audit, audit
from epidg.checks.estimate import advice
from epidg.checks.estimate.cost import Sizes, expected_sizes
from epidg.cli.bar import progress_bar
from epidg.core.own_code import METHODS_FOLDER, NETWORKS_FOLDER, Code, OwnCode
from epidg.core.wording import join_truncated, plural, size
from epidg.data import splits
from epidg.data.prepare import Unreadable
from epidg.errors import Unavailable, UserError
from epidg.methods import METHODS, Combining, Method, MethodSettings
from epidg.metrics import TITLES
from epidg.networks import NetworkSettings
from epidg.plan.plan import Plan
from epidg.project import read_config
from epidg.records.records import Records
from epidg.report.results import Results
from epidg.report.searches import sentence
from epidg.report.tables.captions import describe
from epidg.settings import keyword
from epidg.training import devices

_MAX_CLASSES = 400  # rows of counts


def examine(name: str, estimate: bool = False, changes: Sequence[str] = ()) -> None:
    plan = Plan.named(name, read_config(), changes)
    study, dataset = plan.study, plan.dataset
    runs = len(Records(plan).ablations().runs)
    finished = runs - len(Records(plan).unfinished())
    print(f"{study.file} is valid.")
    print(f"Network: {describe(study.network, plan.data.kind == 'images')}")
    print(
        f"Runs: {runs:,} ({plural(len(study.specs), 'method')}, "
        f"{plural(len(plan.splits), 'split')}, {plural(len(study.settings.seeds), 'seed')}), "
        f"{finished:,} finished"
    )
    if study.search:
        print(sentence(Results(plan)))
    for spec in {spec.kind: spec for spec in study.specs if spec.own}.values():
        _check_method(spec.kind, study.code, spec.settings)
    if missing := dataset.missing(plan.domains):
        sizes = dataset.download_size(plan.domains)
        if sizes is None:
            raise Unavailable(missing)
        known = f" ({size(total)} or more)" if (total := sum(filter(None, sizes))) else ""
        print(f"The data was not checked. {missing} `epidg run {name}` downloads it{known}.")
        expected = expected_sizes(plan)
        _check_networks(plan, expected.width)
        if estimate:
            _estimate(plan, expected)
        return

    with progress_bar() as progress:
        dataset.fetch(plan.domains, progress, download=False)
        found = audit(
            dataset, plan.domains, plan.data.sample_kind, devices.usable_cores(), progress
        )
    if found.unreadable and not dataset.skip_unreadable:
        raise Unreadable(dataset, plan.data.sample_kind, found.unreadable)
    _check_networks(plan, found.width)
    print(
        f"Data: {dataset.title}, "
        + (plural(found.width, "feature") if found.width else plan.data.kind)
    )
    parts = _parts(plan, found)
    print(f"\n{_counts(plan, found, parts)}\n")
    for note in [
        *plan.data.summary_lines(50),
        *(f"Skipped: {problem}" for problem in found.unreadable),
    ]:
        print(note)
    for line in _about_overlap(plan, found) + _about_classes(plan, found):
        print(f"Note: {line}")
    if estimate:
        sizes_found = {domain: Counter(rows) for domain, rows in parts.items()}
        classes = {domain: len(counts) for domain, counts in found.counts.items()}
        _estimate(plan, Sizes(sizes_found, classes, found.width))


def _check_networks(plan: Plan, width: int) -> None:
    """The project's own, on samples of the study's shape. `width` is 0 if it is not known."""
    columns, code = plan.study.specs, plan.study.code
    for network in {c.network.name: c.network for c in columns if c.network.code}.values():
        shape = plan.data.input_shape(network, width)
        _report(type(network).code, selfcheck.of_network(network, METHODS["agg"], code, shape))


def _estimate(plan: Plan, sizes: Sizes) -> None:
    with progress_bar() as progress:
        lines = advice.describe(plan, sizes, read_config(), progress)
    print("", *lines, sep="\n")


def examine_file(file: Path) -> None:
    code, folder, name = OwnCode(), file.parent.name, keyword(file.stem)
    try:
        if folder == METHODS_FOLDER and (method := code.find(folder, name, Method)):
            _check_method(method, code)
        elif folder == NETWORKS_FOLDER and (network := code.find(folder, name, NetworkSettings)):
            _report(network.code, selfcheck.of_network(network(name=name), METHODS["agg"], code))
        else:
            raise UserError(
                f"{file} is not in this project's {METHODS_FOLDER}/ or {NETWORKS_FOLDER}/."
            )
    except ValidationError as invalid:
        setting = join_truncated(invalid.errors()[0]["loc"])
        raise UserError(
            f"{file}: the setting `{setting}` has no valid default. "
            "Give it one, or check a study that sets it."
        ) from None


def _check_method(kind: type[Method], code: OwnCode, given: MethodSettings | None = None) -> None:
    """With its defaults: a study's values may suit only its own length and network."""
    if kind.is_domainbed and given:
        print(f"{kind.title} {', '.join(selfcheck.of_method(kind, given, code))}.")
        return
    if kind.fits_once and issubclass(kind.Settings, Combining):
        print(f"{kind.title} is built from other runs, so only a launch can try it.")
        return
    required = {name for name, field in kind.Settings.model_fields.items() if field.is_required()}
    settings = kind.Settings.model_validate(given.model_dump(include=required) if given else {})
    _report(kind.code, selfcheck.of_method(kind, settings, code))


def _report(code: Code | None, promises: Iterator[str]) -> None:
    assert code
    print(f"{code.file} {', '.join(promises)}.")


def _parts(plan: Plan, found: Audit) -> dict[str, np.ndarray]:
    """As the first seed splits each domain."""
    parts = {
        domain: splits.parts_of(domain, manifest, plan.split, plan.study.settings.seeds[0])
        for domain, manifest in found.manifests.items()
    }
    for sources in plan.splits:
        for source in sources:
            splits.need(source, parts[source], "train")
        if plan.split.validates:
            splits.need(sources[-1], np.concatenate([parts[source] for source in sources]), "val")
    return parts


def _counts(plan: Plan, found: Audit, parts: dict[str, np.ndarray]) -> str:
    """By class and domain, then by part."""
    domains = plan.domains
    grid = [["class", *domains]]
    for label in found.labels if len(found.labels) <= _MAX_CLASSES else ():
        grid.append([found.spellings[label], *(str(found.counts[d][label]) for d in domains)])
    grid.append(["(classes)", *(str(len(found.counts[domain])) for domain in domains)])
    grid.append(["(total)", *(str(found.counts[domain].total()) for domain in domains)])
    for part in ("train", "val", "test"):
        if any(numbers := [int((parts[domain] == part).sum()) for domain in domains]):
            grid.append([f"({part})", *map(str, numbers)])
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in grid
    )


def _about_overlap(plan: Plan, found: Audit) -> list[str]:
    """Name the samples that the tables only count."""
    lines = [
        f"{plural(len(rows), 'sample')} of {target} will not be scored, since a source has them or "
        f"their group: {join_truncated(found.manifests[target]['name'][rows], 3)}."
        for sources, targets in plan.splits.items()
        for target in targets
        if len(rows := plan.left_out(sources, target))
    ]
    repeated = (
        f"some {plan.data.kind} are twice within a domain: {join_truncated(found.repeated, 3)}."
    )
    return lines + [repeated] * bool(found.repeated)


def _about_classes(plan: Plan, found: Audit) -> list[str]:
    notes = []
    for sources, targets in plan.splits.items() if plan.protocol.shares_classes else ():
        learnt = {label for source in sources for label in found.counts[source]}
        if len(learnt) < 2:
            raise UserError(
                f"Only one class, '{found.spellings[min(learnt)]}', is there to learn from "
                f"{join_truncated(sources)}. Check the labels above."
            )
        for target in targets:
            if len(found.counts[target]) == 1 and (ranking := _ranking_metrics(plan)):
                notes.append(f"{target} has one class, so its {ranking} is undefined.")
            unseen = [
                found.spellings[label] for label in found.counts[target] if label not in learnt
            ]
            if len(unseen) == len(found.counts[target]):
                raise UserError(
                    f"Domain '{target}' shares no class with {join_truncated(sources)}. "
                    "Give a class the same name in every domain."
                )
            if unseen:
                notes.append(
                    f"no source has {join_truncated(unseen)}, "
                    f"so those samples of {target} count as errors."
                )
    return list(dict.fromkeys(notes))


def _ranking_metrics(plan: Plan) -> str:
    used = {plan.metric, *(run.spec.train.select_by for run in plan.runs.values())}
    return " and ".join(TITLES[name] for name in ("auroc", "average_precision") if name in used)
