"""A page of the samples that the best method gets wrong. It shows data, so git ignores it."""

from contextlib import suppress

import pandas as pd

from epidg.core.files import Json
from epidg.data.samples import category_code
from epidg.data.store import Store
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.plan.runs import Evaluation
from epidg.report.answer import Answer
from epidg.report.html.rendering import render, thumbnail
from epidg.report.places import feature_names
from epidg.report.results import Results

FILE = "predictions/mistakes.html"
MOST_KINDS = 4  # of mistake, for each target. A kind is a class and what it was taken for.
MOST_SAMPLES = 6  # of each kind
MOST_FEATURES = 60  # that are listed for a row


def page(answer: Answer, places: pd.DataFrame, categories: pd.DataFrame) -> str:
    """Return the HTML page that shows samples which the study's best method got wrong.

    Return "" if its predictions are not on this machine. `places` gives each row's place in the
    user's file, and `categories` the text of each category. Both come from `report/places.py`.
    """
    results, scores = answer.results, answer.results.scores
    if not answer.best:
        return ""
    stored = scores.evaluation.map(lambda e: results.records.predictions(e).exists())
    first_seed = scores[(scores.column == answer.best.key) & stored].drop_duplicates("case")
    targets = {}
    for case, evaluation in first_seed[["case", "evaluation"]].to_numpy():
        kinds = _commonest_kinds(results, evaluation)
        samples = [sample for kind in kinds for sample in kind["samples"]]
        _add_places(samples, places[places.target == evaluation.target])
        with suppress(UserError):  # the prepared data may have been deleted
            _add_contents(samples, results.plan, evaluation, categories)
        targets[case] = kinds
    titles = {"study": results.study.title, "method": answer.best.title}
    return render("mistakes.html", targets=targets, **titles) if targets else ""


def _commonest_kinds(results: Results, evaluation: Evaluation) -> list[Json]:
    """Return the commonest kinds of mistake, each with the samples that the model was surest of."""
    columns = ["sample", "label", "prediction", "confidence"]
    predictions = pd.read_parquet(results.records.predictions(evaluation), columns=columns)
    wrong = predictions[predictions.label != predictions.prediction]
    kinds: list[Json] = [
        {
            "label": label,
            "prediction": prediction,
            "count": len(rows),
            "of": int((predictions.label == label).sum()),
            "samples": rows.nlargest(MOST_SAMPLES, "confidence").to_dict("records"),
        }
        for (label, prediction), rows in wrong.groupby(["label", "prediction"], observed=True)
    ]
    return sorted(kinds, key=lambda kind: -kind["count"])[:MOST_KINDS]


def _add_places(samples: list[Json], places: pd.DataFrame) -> None:
    """Give each sample a `place`: its line in the user's file, or else its name in its domain."""
    lines = dict(zip(places["sample"], places.place, strict=True))
    for sample in samples:
        name = sample["sample"]
        within_domain = f"{name} of this domain" if name.startswith("row ") else name
        sample["place"] = lines.get(name, within_domain)


def _add_contents(
    samples: list[Json], plan: Plan, evaluation: Evaluation, categories: pd.DataFrame
) -> None:
    """Give each sample its `picture`, or its `features` if it is a short row."""
    run = evaluation.run
    store = Store(plan.prepared(run.spec.network, evaluation.target, run.seed))
    # The store has the categories in lower case, which has to do if the user's file is gone.
    spellings = {
        int(place): {category_code(text): text for text in texts}
        for place, texts in store.metadata.get("categories", {}).items()
    }
    for place, code, text in categories[["place", "code", "category"]].to_numpy():
        spellings.setdefault(place, {})[code] = text
    for sample in samples:
        values = store.inputs[(store.manifest["name"] == sample["sample"]).argmax()]
        if store.holds_images:
            sample["picture"] = thumbnail(values)
        elif values.ndim == 1 and len(values) <= MOST_FEATURES:
            sample["features"] = _features(feature_names(plan), values.tolist(), spellings)


def _features(
    names: list[str], values: list[float], spellings: dict[int, dict[float, str]]
) -> dict[str, str]:
    """Write a stored row's values by their columns' names, with each category as its text."""
    texts = ["missing" if pd.isna(value) else f"{value:g}" for value in values]
    for place, by_code in spellings.items():
        texts[place] = by_code.get(values[place], "missing")
    names = names or [f"feature {place + 1}" for place in range(len(values))]
    return dict(zip(names, texts, strict=True))
