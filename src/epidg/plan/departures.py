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
    """Return True if the dataset has a stock benchmark's name, but other domains or sizes.

    Its results then cannot be compared with the published ones.
    """
    dataset = plan.dataset
    stock = catalog.stock_entry(dataset.name)
    return isinstance(dataset, Benchmark) and bool(stock and stock.domains != dataset.entry.domains)


def departures(plan: Plan, spec: MethodSpec, table: PublishedTable) -> list[str]:
    """Return a phrase for each way in which a method's runs differ from the paper's protocol."""
    settings, differences = plan.study.settings, []
    if plan.study.source != table.dataset or is_stand_in(plan):
        differences.append("other data")
    sources = {source for split in plan.splits for source in split}
    other_sources = sources != set(table.sources) if table.sources else bool(settings.sources)
    if settings.protocol != table.protocol or other_sources:
        differences.append("other sources")
    split = settings.split
    stated = SplitSettings.model_validate(table.split)
    redrawn = split.use == "random" and stated.use != "auto"
    if redrawn or split.test != stated.test or split.validates != stated.validates:
        differences.append("another split")

    if spec.search or spec.settings_from:
        differences.append("searched settings")

    of_column = table.by_column.get(keyword(spec.label), Stated())
    network = {"frozen": spec.kind.needs_rows and spec.network.needs_images}
    differences += _differences(spec.network, network | table.network | of_column.network)
    if not spec.kind.fits_once:
        differences += _differences(spec.train, table.train | of_column.train)
    differences += filter(None, (table.departure, of_column.departure))
    return differences + _differences(spec.settings, of_column.settings)


def _differences(settings: Settings, stated: Json) -> list[str]:
    """Return a phrase like `lr 0.01, not 0.001` for each setting that is not as `stated`."""
    actual = settings.model_dump()
    if stated.get("name", actual.get("name")) != actual.get("name"):
        return [f"network {actual['name']}, not {stated['name']}"]
    expected = (
        type(settings)
        .model_validate(actual | {k: v for k, v in stated.items() if k in actual})
        .model_dump()
    )
    return [
        f"{key} {setting_text(actual[key])}, not {setting_text(expected[key])}"
        for key in actual
        if actual[key] != expected[key]
    ]
