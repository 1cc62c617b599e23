"""What planning refuses: parts of a study that are each valid, but do not fit together."""

from itertools import cycle, permutations

from epidg.core.wording import join_truncated, suggest
from epidg.data.dataset import Identity
from epidg.data.kinds import SampleKind
from epidg.data.own import OwnSettings
from epidg.data.readers.table import label_text
from epidg.data.samples import name_key
from epidg.evaluation.atoms import require_metacnn
from epidg.methods import METHODS
from epidg.networks.conv1d import Conv1d
from epidg.networks.hub import Timm
from epidg.networks.small import FromScratch
from epidg.settings import Place, Refused
from epidg.study.keys import OwnPublished, TableEntry
from epidg.study.papers import published_tables
from epidg.study.protocols import Splits, grouped
from epidg.study.search import SearchSettings
from epidg.study.specs import MethodSpec
from epidg.study.study import MAX_RUNS, Study


def refuse_too_many(study: Study, splits: Splits) -> None:
    """By arithmetic, before any trial is listed."""
    leaves_out = study.leaves_sources_out
    specs = study.specs + [spec.member for spec in study.specs if spec.member]
    trials = sum(spec.search.budget if spec.search else 1 for spec in specs)
    trainings = sum(1 + leaves_out * len(sources) for sources in splits)
    runs = trials * trainings * len(study.settings.seeds)
    if runs > MAX_RUNS:
        raise study.error(
            ["search", "trials"] if study.search else ["seeds"],
            f"the study has {runs:,} runs, over the limit of {MAX_RUNS:,}. "
            "Use fewer seeds, methods, targets or trials, or split it into several studies.",
        )


def validate(study: Study, splits: Splits, data: Identity) -> None:
    kind, domains = data.sample_kind, list(data.digests)
    refuse_too_many(study, splits)
    leaves_out = study.leaves_sources_out
    if "folds" in study.settings.model_fields_set and study.settings.protocol != "k_fold":
        raise study.error(["folds"], "this is for `protocol: k_fold`. Set that, or remove it.")
    if study.search:
        _search(study, study.search)
    fewest = min(splits, key=len)
    for spec in study.every_trial():
        _method(study, spec, fewest, kind)
        _checkpoint(study, spec)
        _network(study, spec, kind)
        _inputs(study, spec, data)
        _shared_start(study, spec)
        if leaves_out and len(fewest) - 1 < spec.settings.min_sources:
            raise study.error(
                ["search", "select"],
                f"leaving one of {', '.join(fewest)} out leaves too few sources for "
                f"{spec.title}. Use `select: validation`.",
            )
    if not study.settings.split.validates:
        _without_validation(study)
    if isinstance(study.source, OwnSettings) and study.protocol.shares_classes:
        _shared_classes(study, study.source, data.counts)
    _figures(study, splits)
    _tables_and_claims(study, kind, domains)


def _shared_classes(study: Study, source: OwnSettings, counts: dict[str, dict[str, int]]) -> None:
    """A domain that lacks the others' classes and has its own instead spells them otherwise."""
    for domain, own in counts.items():
        others = [set(theirs) for name, theirs in counts.items() if name != domain]
        lacking = sorted(set.intersection(*others) - own.keys()) if others else []
        only_here = sorted(own.keys() - set().union(*others) - source.mapped_labels())
        samples = sum(own[label] for label in only_here)
        if lacking and samples >= max(5, sum(own.values()) / 10):
            pairs = ", ".join(
                f"{ours}: {theirs}" for ours, theirs in zip(only_here, cycle(lacking))
            )
            raise study.error(
                ["dataset"],
                f"only '{domain}' has the labels {join_truncated(only_here)}, and only it lacks "
                f"{join_truncated(lacking)}. If they are the same classes, say which is which, as "
                f"in `label_map: {{{domain}: {{{pairs}}}}}`. If they are not, map each to itself.",
            )


def positive_label(study: Study, counts: dict[str, int]) -> str:
    """Return the label that `dataset.positive` names, or nothing if it is left out."""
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


def _search(study: Study, search: SearchSettings) -> None:
    """Refuse a search that gives the searched methods different numbers of trials."""
    budgets = {
        spec.label: spec.search.budget
        for spec in study.specs
        if spec.search and (spec.needs_search or spec.searches_its_own)
    }
    budgets |= {
        c.label: c.member.search.budget for c in study.specs if c.member and c.member.search
    }
    # A simple baseline tries only the settings that affect it, so its grid may be smaller.
    searches = [spec.search for spec in study.specs if spec.search]
    if not (budgets or searches):
        raise study.error(["search"], "these methods have nothing to search. Remove it.")
    if not all([*budgets.values(), *(search.budget for search in searches)]):
        raise study.error(["search"], "a range has no grid. Say how many draws: `trials: 20`.")
    if len(set(budgets.values())) > 1:
        sizes = join_truncated((f"{label} {size}" for label, size in budgets.items()), 10)
        raise study.error(
            ["search"],
            f"every searched method gets the same budget, but the grids differ in size ({sizes}). "
            f"Even them out, or set `search: {{trials: {max(budgets.values())}}}`.",
        )
    for label in search.oracle:
        if _column(study, label, ("search", "oracle")).settings_from:
            raise study.error(["search", "oracle"], f"{label} has no search of its own. Remove it.")
    if search.oracle and not study.protocol.has_target:
        raise study.error(["search", "oracle"], "`protocol: deploy` has no target. Remove it.")
    if not study.protocol.shares_classes and search.select != "validation":
        raise study.error(["search", "select"], "this needs shared classes. Use `validation`.")


def _method(study: Study, spec: MethodSpec, fewest: tuple[str, ...], kind: SampleKind) -> None:
    place, title = ("methods", spec.label), spec.title
    if len(fewest) < spec.settings.min_sources:
        cure = "Use another protocol" if study.protocol.one_source_at_a_time else "Add a domain"
        raise study.error(
            place,
            f"{title} needs {spec.settings.min_sources} or more source domains, but would train "
            f"on {', '.join(fewest)} alone. {cure}, or remove the method.",
        )
    if kind.form != "images" or spec.network.frozen:
        given = "a frozen network's are cached"
        if kind.form != "images":
            given = f"the data is {kind.name}"
        if spec.settings.needs_pixels:
            raise study.error(place, f"{title} needs images, not features, and {given}. Remove it.")
        for key in ("augment", "validate_augment"):
            if getattr(spec.train, key):
                raise study.error(
                    place,
                    f"augmentation needs images, not features, and {given}. "
                    f"Give this method `train: {{{key}: []}}`.",
                )
    if not spec.network.takes(kind):
        wanted = "windows of time steps by channels" if spec.network.needs_windows else "images"
        raise study.error(
            ["network"],
            f"{spec.network.name} takes {wanted}, but the data is {kind.name}. "
            f"Use `network: {{name: {kind.suggested_network}}}`.",
        )
    if not study.protocol.shares_classes and spec.settings.needs_shared_classes:
        able = [name for name, m in METHODS.items() if not m.Settings().needs_shared_classes]
        raise study.error(
            place,
            f"{title} needs the sources to share their classes, which `protocol: transfer` does "
            f"not assume. Choose from: {', '.join(able)}.",
        )
    if spec.method == "untrained" and study.protocol.shares_classes:
        raise study.error(place, "this is the baseline of `protocol: transfer` only. Remove it.")
    if "mean" in study.settings.probe.features and spec.network.sees_rows(kind):
        raise study.error(
            ["probe", "features"],
            "given features and trained ones differ in width, so they have no mean. Remove `mean`.",
        )


def _shared_start(study: Study, spec: MethodSpec) -> None:
    space = spec.member.search.space if spec.member and spec.member.search else {}
    for key in space:
        if key.startswith("network.") and key != "network.dropout":
            raise study.error(
                ("methods", spec.label),
                f"{spec.title} combines trials that start from the same weights, and the search "
                f"changes `{key}`. Take that out of the search.",
            )


def _checkpoint(study: Study, spec: MethodSpec) -> None:
    place, train = ("methods", spec.label), spec.train
    if train.checkpoint == "last" and train.average.use != "none":
        raise study.error(
            place,
            f"{spec.title} averages its weights, so the last step is not its result. "
            "Give it `train: {checkpoint: best}`, or remove the averaging.",
        )
    if study.settings.split.validates:
        return
    if spec.kind.fits_once:
        raise study.error(place, f"{spec.title} needs validation data. Use another `split`.")
    if train.checkpoint != "last":
        raise study.error(
            ["split"],
            f"without validation data, no checkpoint of {spec.title} can be chosen. "
            "Set `train: {checkpoint: last}`, or use another `split`.",
        )


def _without_validation(study: Study) -> None:
    needs = {
        "a search": study.search,
        "`protocol: deploy`": not study.protocol.has_target,
        "`protocol: transfer`": not study.protocol.shares_classes,
    }
    for name, analysis in study.analyses.items():
        needs[f"the figure `{name}`"] = analysis.needs_sources
    for what, asked in needs.items():
        if asked:
            raise study.error(["split"], f"{what} needs validation data. Use another `split`.")


def _network(study: Study, spec: MethodSpec, kind: SampleKind) -> None:
    place, network = ("methods", spec.label), spec.network
    if isinstance(network, Timm) and (missing := network.keys_not_published()):
        raise study.error(
            ["network", "weights"],
            f"'{network.weights}' are not the weights of {network.model}: they lack "
            f"{join_truncated(missing, 3)}. Remove `weights`, or give that model's.",
        )
    if not isinstance(network, FromScratch):
        return
    own_predictor = spec.kind.needs_rows
    if own_predictor and network.colours != "rgb" and not network.frozen:
        raise study.error(
            place, f"{spec.title} takes all colours. Give it `network: {{colours: rgb}}`."
        )
    if network.head == "logistic" and (spec.settings.needs_linear_head or own_predictor):
        raise study.error(
            place,
            f"{spec.title} needs a logit for each class. Give it `network: {{head: softmax}}`.",
        )
    for key in ("colours", "pixel_mean", "pixel_std") if kind.form != "images" else ():
        if key in network.changed():
            raise study.error(["network", key], "this is for images only. Remove it.")


def _inputs(study: Study, spec: MethodSpec, data: Identity) -> None:
    network, place = spec.network, ("methods", spec.label, "network")
    if network.frozen and (network.needs_windows or data.sample_kind.uses_codebooks):
        raise study.error(place, f"a network for {data.kind} cannot be frozen. Remove `frozen`.")
    if not data.sample_kind.uses_codebooks and "words" in network.changed():
        raise study.error(["network", "words"], "this is for videos only. Remove it.")
    if isinstance(network, Conv1d) and network.steps_left(data.shape[0]) < 1:
        raise study.error(
            ["network"],
            f"windows of {data.shape[0]} time steps are too short for these convolutions. "
            "Lower `kernel`, or give fewer `filters`.",
        )
    if network.frozen and (data.schema.categories or data.read_report.get("gaps")):
        raise study.error(place, "a frozen network takes no gaps or categories. Remove `frozen`.")
    if network.scaling in ("hellinger", "tfidf") and data.schema.categories:
        raise study.error(
            place, f"`scaling: {network.scaling}` is for counts, not categories. Remove it."
        )


def _column(study: Study, label: str, place: Place) -> MethodSpec:
    if label not in study.by_label:
        raise study.error(place, f"`methods` has no '{label}'. {suggest(label, study.by_label)}")
    return study.by_label[label]


def _figures(study: Study, splits: Splits) -> None:
    """Refuse a figure that needs what the study lacks, or that fails its own check."""
    targets = sorted({target for targets in splits.values() for target in targets})
    for name, figure in study.settings.figures.requested().items():
        place = ("figures", name)
        if study.search and not figure.allows_search:
            raise study.error(
                place,
                "this figure is of one setting, not of a search. Copy the chosen settings into a "
                "study of their own.",
            )
        if figure.needs_shared_classes and not study.protocol.shares_classes:
            raise study.error(place, "this figure needs shared classes. Remove it.")
        if figure.needs_unseen_target and not study.protocol.has_target:
            raise study.error(place, "this figure needs a target. Remove it.")
        try:
            figure.check(study.by_label, targets)
        except Refused as refusal:
            raise study.error((*place, refusal.key), str(refusal)) from None


def _own_figures(
    study: Study, table: TableEntry, place: Place, kind: SampleKind, domains: list[str]
) -> None:
    assert isinstance(table.published, OwnPublished)
    if table.cost:
        raise study.error(place, "a table of costs cannot quote accuracies. Remove one of the two.")
    keys = [column.key for column in study.protocol.columns(kind)]
    rows = [*(table.groups or domains), "average"]
    rows += [f"{source} → {target}" for source, target in permutations(domains, 2) if table.pairs]
    for key, figures in table.published.figures.items():
        if key not in keys:
            raise study.error((*place, "figures", key), f"no such column. {suggest(key, keys)}")
        for row in figures:
            if name_key(row) not in map(name_key, rows):
                raise study.error(
                    (*place, "figures", key, row), f"no such row. {suggest(row, rows)}"
                )


def _tables_and_claims(study: Study, kind: SampleKind, domains: list[str]) -> None:
    for name, table in study.settings.tables.items():
        for label in table.methods:
            _column(study, label, ("tables", name))
        if table.cost:
            try:
                require_metacnn(table.cost, study.by_label, "cost")
            except Refused as refusal:
                raise study.error(("tables", name, "cost"), str(refusal)) from None
        for row, patterns in table.groups.items():
            if not grouped(domains, patterns):
                hint = suggest("".join(patterns[:1]), domains)
                raise study.error(("tables", name, "groups", row), f"no domain matches. {hint}")
        if isinstance(table.published, OwnPublished):
            _own_figures(study, table, ("tables", name, "published"), kind, domains)
        elif table.published and table.published not in published_tables():
            hint = suggest(table.published, published_tables())
            raise study.error(("tables", name, "published"), f"no such table. {hint}")
    keys = [column.key for column in study.protocol.columns(kind)]
    if (baseline := study.settings.baseline) and baseline not in keys:
        raise study.error(["baseline"], f"no column '{baseline}'. {suggest(baseline, keys)}")
    for number, claim in enumerate(study.settings.claims):
        for key in (key for better, rest in claim.beats.items() for key in (better, *rest)):
            if key not in keys:
                raise study.error(("claims", number), f"no column '{key}'. {suggest(key, keys)}")
