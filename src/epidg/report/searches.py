"""What each search chose, and how much that choice matters."""

from collections import Counter, defaultdict
from typing import Any

import pandas as pd

from epidg import metrics
from epidg.core.wording import join_truncated, join_with_and, plural, setting_text
from epidg.records.choices import Choice, key_of
from epidg.report.results import Results

EXPLANATION = (
    "Each row is one search. It chose the trial with the best score on the sources, and the range "
    "of all trials is in brackets. The last three columns are scores on the targets, and were not "
    "used for choosing. They are the chosen trial's score, the second best trial's, and the "
    "standard deviation of all trials."
)
_MOST_VALUES = 5  # of a setting, that a sentence lists
_HEADER = ["Method", "Trained on", "Seed", "Trials", "Chosen", "On the sources"]
_ON_TARGETS = ["On the targets", "Second best", "Spread"]


def sentence(results: Results) -> str:
    """Describe the study's search: how many trials it has, and how the best one is chosen."""
    study = results.study
    searched, seed = [spec for spec in study.specs if spec.search], study.settings.seeds[0]
    budgets = {spec.title: len(study.trials(spec, seed)) for spec in searched}
    if not (study.search and budgets):
        return ""
    how = "judged on source validation"
    if study.search.select != "validation":
        how = "judged by leaving out each source in turn"
    is_grid = all(
        0 < spec.search.grid_size <= spec.search.budget for spec in searched if spec.search
    )
    text = (
        f"For each split and seed, the search takes the best of "
        f"{plural(max(budgets.values()), 'trial')} ({'a grid' if is_grid else 'random'}), {how}."
    )
    widest = max(budgets.values())
    if fewer := [f"{title} ({trials})" for title, trials in budgets.items() if trials < widest]:
        text += f" There are fewer settings to try for {join_truncated(fewer)}."
    if failed := sum(len(choice.failed) for choice in results.choices.values()):
        text += f" {plural(failed, 'trial')} failed, and could not be chosen."
    if study.search.oracle:
        text += (
            " An oracle chooses the trial on the target itself. Its score is an upper bound, and "
            "cannot be reached at a domain that is really unseen."
        )
    return text


def summary(results: Results) -> dict[str, str]:
    """Say which values were tried and which were chosen, by the title of each searched method."""
    by_label: dict[str, list[Choice]] = defaultdict(list)
    for (label, _, _), choice in results.choices.items():
        by_label[label].append(choice)
    lines = {}
    for label, choices in by_label.items():
        spec, sentences = results.study.by_label[label], []
        runs = [run for choice in choices for run in choice.runs.values()]
        best_runs = [choice.runs[choice.ranking[0]] for choice in choices if choice.ranking]
        assert spec.search
        for name in spec.search.space:
            tried = _values_tried([run.spec.value(name) for run in runs])
            picked = _values_chosen([run.spec.value(name) for run in best_runs])
            sentences.append(f"The options for {name} were {tried}. {picked}")
        lines[spec.title] = " ".join(sentences)
    return lines


def _values_tried(values: list[Any]) -> str:
    """List a setting's distinct values, or give their range if they are many numbers."""
    are_numbers = all(type(value) in (int, float) for value in values)
    texts = list(dict.fromkeys(map(setting_text, sorted(values) if are_numbers else values)))
    if are_numbers and len(texts) > _MOST_VALUES:
        return f"values from {texts[0]} to {texts[-1]}"
    return join_with_and(texts, _MOST_VALUES)


def _values_chosen(values: list[Any]) -> str:
    """Say in a sentence what a method's searches chose, given one value for each of them."""
    counts = Counter(map(setting_text, values))
    if not counts:
        return "None has been chosen."
    commonest, times = counts.most_common(1)[0]
    if len(counts) == 1:
        return f"The search {'chose' if times == 1 else 'always chose'} {commonest}."
    if times > len(values) / 2:
        return f"The search chose {commonest} in {times} of {len(values)} cases."
    return f"Depending on the split and the seed, the search chose {_values_tried(values)}."


def without_trials(results: Results) -> str:
    """Return a clause for the caption that names the methods which no searched setting affects.

    It is "" if there are none, or if the study has no search.
    """
    specs = results.study.specs
    titles = [
        spec.title for spec in specs if not (spec.search or spec.member or spec.settings_from)
    ]
    if not (results.study.search and titles):
        return ""
    return f"there are no trials for {join_with_and(titles, 10)}, which no searched setting affects"


def searched(results: Results) -> list[str]:
    """Return the names of the settings that any method searches."""
    specs = results.study.specs
    return list(dict.fromkeys(name for spec in specs if spec.search for name in spec.search.space))


def trials(results: Results) -> pd.DataFrame:
    """Return a row for each trial, with its score on the sources and its searched settings."""
    names, rows = searched(results), []
    for (label, sources, seed), choice in results.choices.items():
        best = choice.ranking[:1]
        for number, run in choice.runs.items():
            space = run.spec.search.space if run.spec.search else {}
            values = [run.spec.value(name) if name in space else None for name in names]
            first = [label, "+".join(sources), seed, number, best == [number]]
            rows.append([*first, choice.scores.get(number), *values, run.id])
    columns = ["method", "sources", "seed", "trial", "chosen", "source_score", *names, "run"]
    return pd.DataFrame(rows, columns=columns, dtype=object)


def chosen(results: Results) -> list[list[str]]:
    """Return a table of the settings that each hyperparameter search chose, as rows of texts.

    The first row is the header. To show how much the choice mattered, each row also has the target
    score of the chosen and the second best trial, and its standard deviation over the trials.
    """
    scored = [
        (key_of(e), e.run.id, metrics.value(s, results.plan.metric)) for e, s in results.scored
    ]
    frame = pd.DataFrame(scored, columns=["search", "run", "score"]).astype({"score": float})
    on_targets = frame.groupby(["search", "run"]).score.mean().to_dict()
    lines = [_HEADER + _ON_TARGETS]
    for key, choice in results.choices.items():
        spec = results.study.by_label[key[0]]
        distinct = len({run.id for run in choice.runs.values()})
        line = [spec.title, ", ".join(key[1]), str(key[2]), str(distinct)]
        if choice.ranking and spec.search:
            best, scores = choice.ranking[0], choice.scores
            values = {name: choice.runs[best].spec.value(name) for name in spec.search.space}
            # Equal trials are one run, which is no runner-up to itself.
            ranked = dict.fromkeys(choice.runs[trial].id for trial in choice.ranking)
            targets = pd.Series([on_targets.get((key, run)) for run in ranked], dtype=float)
            figures = [targets[0], targets.get(1), targets.std()]
            line += [
                ", ".join(f"{name} {setting_text(value)}" for name, value in values.items()),
                f"{scores[best]:.1f} ({min(scores.values()):.1f} to {max(scores.values()):.1f})",
                *("" if pd.isna(figure) else f"{figure:.1f}" for figure in figures),
            ]
        else:
            line += ["unfinished" if choice.scores or not choice.failed else "failed", *[""] * 4]
        lines.append(line)
    return lines
