"""The best method's most confident mistakes. They show the data, so this page stays local."""

from contextlib import suppress

import pandas as pd

from epidg.core.files import Json
from epidg.data.samples import category_code
from epidg.data.store import Store
from epidg.errors import UserError
from epidg.plan.runs import Evaluation
from epidg.report.answer import Answer
from epidg.report.html.rendering import render, thumbnail
from epidg.report.results import Results

FILE = "predictions/mistakes.html"  # beside the predictions, which git never sees
MOST_MISTAKES = 12  # for each target
MOST_FEATURES = 60


def page(answer: Answer, places: pd.DataFrame) -> str:
    """Return the page, or nothing if the predictions are not on this machine.

    `places` says where each row of a table is in its file.
    """
    results, scores = answer.results, answer.results.scores
    if not answer.best:
        return ""
    stored = scores.evaluation.map(lambda e: results.records.predictions(e).exists())
    first = scores[(scores.column == answer.best.key) & stored].drop_duplicates("case")
    targets = [
        (case, _mistakes(results, evaluation, places[places.target == evaluation.target]))
        for case, evaluation in first[["case", "evaluation"]].to_numpy()
    ]
    metadata = {"study": results.study.title, "method": answer.best.title}
    return render("mistakes.html", targets=targets, **metadata) if targets else ""


def _mistakes(results: Results, evaluation: Evaluation, places: pd.DataFrame) -> list[Json]:
    columns = ["sample", "label", "prediction", "confidence"]
    predictions = pd.read_parquet(results.records.predictions(evaluation), columns=columns)
    wrong = predictions[predictions.label != predictions.prediction].nlargest(
        MOST_MISTAKES, "confidence"
    )
    mistakes = [dict(zip(columns, row, strict=True)) for row in wrong.to_numpy()]
    run, place_of = evaluation.run, dict(zip(places["sample"], places.place, strict=True))
    for mistake in mistakes:
        within_domain = f"{mistake['sample']} of this domain"
        mistake["place"] = place_of.get(mistake["sample"], within_domain)
    with suppress(UserError):  # the prepared data may have been deleted
        store = Store(results.plan.prepared(run.spec.network, evaluation.target, run.seed))
        for mistake in mistakes:
            values = store.inputs[(store.manifest["name"] == mistake["sample"]).argmax()]
            if store.holds_images:
                mistake["picture"] = thumbnail(values)
            elif len(values) <= MOST_FEATURES:
                mistake["features"] = _features(results, store, values.tolist())
    return mistakes


def _features(results: Results, store: Store, values: list[float]) -> dict[str, str]:
    names = results.plan.data.schema.feature_names or range(1, len(values) + 1)
    texts = ["missing" if pd.isna(value) else f"{value:g}" for value in values]
    for column, categories in store.metadata.get("categories", {}).items():
        by_code = {category_code(text): text for text in categories}
        texts[int(column)] = by_code.get(values[int(column)], "missing")
    return dict(zip(map(str, names), texts, strict=True))
