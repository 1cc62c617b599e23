"""Where a study departs from the protocol behind a published table."""

from epidg.core.files import Json
from epidg.core.wording import setting_text
from epidg.data.benchmarks import catalog
from epidg.data.benchmarks.benchmark import Benchmark
from epidg.data.splits import SplitSettings
from epidg.plan.plan import Plan
from epidg.settings import Settings, keyword
from epidg.study.papers import PublishedTable, Stated
from epidg.study.specs import MethodSpec


def is_stand_in(plan: Plan) -> bool:
    dataset = plan.dataset
    stock = catalog.stock_entry(dataset.name)
    return isinstance(dataset, Benchmark) and bool(stock and stock.domains != dataset.entry.domains)


def departures(plan: Plan, spec: MethodSpec, table: PublishedTable) -> list[str]:
    """List how a column departs from what the paper and its code state."""
    settings, found = plan.study.settings, []
    if plan.study.source != table.dataset or is_stand_in(plan):
        found.append("other data")
    sources = {source for split in plan.splits for source in split}
    other_sources = sources != set(table.sources) if table.sources else bool(settings.sources)
    if settings.protocol != table.protocol or other_sources:
        found.append("other sources")
    split = settings.split
    stated = SplitSettings.model_validate(table.split)
    redrawn = split.use == "random" and stated.use != "auto"
    if redrawn or split.test != stated.test or split.validates != stated.validates:
        found.append("another split")

    if spec.search or spec.settings_from:
        found.append("searched settings")

    own = table.by_column.get(keyword(spec.label), Stated())
    network = {"frozen": spec.kind.needs_rows and spec.network.needs_images}
    found += _differences(spec.network, network | table.network | own.network)
    if not spec.kind.fits_once:
        found += _differences(spec.train, table.train | own.train)
    found += filter(None, (table.departure, own.departure))
    return found + _differences(spec.settings, own.settings)


def _differences(ours: Settings, stated: Json) -> list[str]:
    actual = ours.model_dump()
    if stated.get("name", actual.get("name")) != actual.get("name"):
        return [f"network {actual['name']}, not {stated['name']}"]
    theirs = (
        type(ours)
        .model_validate(actual | {k: v for k, v in stated.items() if k in actual})
        .model_dump()
    )
    return [
        f"{key} {setting_text(actual[key])}, not {setting_text(theirs[key])}"
        for key in actual
        if actual[key] != theirs[key]
    ]
