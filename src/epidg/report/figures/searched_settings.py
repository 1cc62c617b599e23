"""The figure of a search: the score on the sources and on the target, against each setting."""

from collections import defaultdict
from statistics import fmean

import pandas as pd
from matplotlib.axes import Axes

from epidg import metrics
from epidg.core.files import Json
from epidg.core.wording import sentence_case, setting_text
from epidg.records.choices import Key, key_of
from epidg.report.figures.canvas import Canvas, figure
from epidg.report.results import Results
from epidg.study.specs import MethodSpec

_COLUMNS = ["method", "setting", "value", "seed", "source_score", "target_score", "times_chosen"]


def search_data(results: Results) -> pd.DataFrame:
    """Return a row for each searched setting of each trial and seed, with means over the splits.

    A trial that lacks a score on one split has no mean, since the easier splits would flatter it.
    """
    on_targets, rows = _target_scores(results), []
    searches = defaultdict(list)  # a method's finished searches with one seed, one for each split
    for key, choice in results.choices.items():
        if choice.ranking:
            label, _, seed = key
            searches[label, seed].append((key, choice))
    finished_splits = {sources for splits in searches.values() for (_, sources, _), _ in splits}
    for (label, seed), splits in searches.items():
        search = results.study.by_label[label].search
        if not search or len(splits) < len(finished_splits):
            continue
        for trial, run in splits[0][1].runs.items():
            source = _mean_of_all([choice.scores.get(trial) for _, choice in splits])
            target = _mean_of_all([on_targets.get((key, trial)) for key, _ in splits])
            times_chosen = sum(choice.ranking[0] == trial for _, choice in splits)
            for setting in search.space:
                value = run.spec.value(setting)
                value = value if type(value) in (int, float) else setting_text(value)
                rows.append([label, setting, value, seed, source, target, times_chosen])
    frame = pd.DataFrame(rows, columns=_COLUMNS, dtype=object)
    return frame.astype({"source_score": float, "target_score": float, "times_chosen": int})


def _target_scores(results: Results) -> dict[tuple[Key, int], float | None]:
    """Return the mean score over the targets of its split, for each search and trial."""
    if not results.study.protocol.has_target:
        return {}
    scorers: dict[str, str] = {}  # a method with several columns is drawn by its first
    for column in results.plan.columns:
        scorers.setdefault(column.spec.label, column.scorer)
    scores, unfinished = defaultdict(list), set()
    for outcome in results.outcomes:
        evaluation = outcome.evaluation
        if evaluation.cv_fold_of or evaluation.scorer != scorers.get(evaluation.spec.label):
            continue
        trial = key_of(evaluation), evaluation.trial
        if not outcome.score:
            unfinished.add(trial)
        elif (value := metrics.value(outcome.score, results.plan.metric)) is not None:
            scores[trial].append(value)
    return {trial: None if trial in unfinished else fmean(scores[trial]) for trial in scores}


def _mean_of_all(scores: list[float | None]) -> float | None:
    """Return the mean of the scores, or None if one of them is missing."""
    known = [score for score in scores if score is not None]
    return fmean(known) if len(known) == len(scores) else None


@figure(
    "The score on the sources and on the target, against each searched setting. The target's "
    "score is not used for choosing. A point is the mean of all trials with that value, and its "
    "bar is the standard error over seeds.",
    search_data,
)
def search(results: Results, canvas: Canvas) -> None:
    """Draw a panel for each searched setting of each method."""
    data = search_data(results).dropna(subset="source_score")
    panels = list(data.groupby(["method", "setting"], sort=False))
    for (label, setting), trials in canvas.first(panels, 23, "settings"):
        spec = results.study.by_label[str(label)]
        y_label, source_name, target_name = _names_of_scores(results, spec)
        axes = canvas.panel(spec.title, str(setting), y_label)
        is_listed = bool(spec.search and spec.search.space[str(setting)].choice)
        trials = trials.assign(x=_place_values(axes, list(trials.value), is_listed))
        source_style = canvas.symbol(source_name, color=canvas.colour(1), marker="o")
        on_sources = _draw_means(axes, trials, "source_score", source_style, is_listed)
        if trials.target_score.notna().any():
            target_style = canvas.symbol(
                target_name, color=canvas.colour(2), marker="s", mfc="white", linestyle="--"
            )
            _draw_means(axes, trials, "target_score", target_style, is_listed)
        times_chosen = trials.groupby("x").times_chosen.sum()
        most_chosen = on_sources[times_chosen == times_chosen.max()]
        meaning = "The value chosen most often"
        canvas.stars(axes, most_chosen.index, most_chosen, source_style["color"], meaning)


def _names_of_scores(results: Results, spec: MethodSpec) -> tuple[str, str, str]:
    """Return the label of the y axis, and the legend's entries for the sources and the target."""
    sources = "Source validation"
    if results.study.search and results.study.search.select == "leave_one_source_out":
        sources = "Held-out sources"
    on_sources, on_target = map(metrics.title_of, (spec.train.select_by, results.plan.metric))
    if on_sources == on_target:
        return f"{sentence_case(on_target)} (%)", sources, "Target (not used for choosing)"
    return "Score (%)", f"{sources}: {on_sources}", f"Target: {on_target} (not used for choosing)"


def _place_values(axes: Axes, values: list[float | str], is_listed: bool) -> list[float]:
    """Set up the x axis for a setting's values, and return the place of each on it.

    Numbers that span a factor of ten get a logarithmic axis. Values that are no numbers are
    evenly spaced, and so are those that the study lists if zero is among them.
    """
    numbers = sorted({value for value in values if not isinstance(value, str)})
    ticks: list[float | str] = [*numbers, *dict.fromkeys(v for v in values if isinstance(v, str))]
    if len(numbers) < len(ticks) or (is_listed and 0 in numbers):
        labels = [f"{tick:g}" if isinstance(tick, float) else str(tick) for tick in ticks]
        axes.set_xticks(range(len(ticks)), labels, rotation=90 if len("".join(labels)) > 32 else 0)
        axes.set_xlim(-0.3, len(ticks) - 0.7)
        return [ticks.index(value) for value in values]
    if 0 < 10 * numbers[0] <= numbers[-1]:
        axes.set_xscale("log")
    elif all(isinstance(number, int) for number in numbers):
        axes.locator_params("x", integer=True)
    return [float(value) for value in values]


def _draw_means(
    axes: Axes, trials: pd.DataFrame, score: str, style: Json, is_listed: bool
) -> "pd.Series[float]":
    """Draw the mean score at each place `x`, with its standard error, and return the means.

    A line joins the numbers that a study lists. Random draws and words stay single points.
    """
    by_place = trials.groupby(["x", "seed"])[score].mean().groupby("x")
    means = by_place.mean()
    if not is_listed or any(isinstance(value, str) for value in trials.value):
        style = style | {"linestyle": ""}
    axes.errorbar(means.index, means, by_place.sem(), **style)
    return means
