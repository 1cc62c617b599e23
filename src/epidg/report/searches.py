"""What each search chose, and how much that choice matters."""

from collections import defaultdict
from statistics import fmean, stdev

from epidg.core.wording import plural
from epidg.report.choices import Key, key_of
from epidg.report.results import Results
from epidg.training import metrics

EXPLANATION = (
    "Each method, split and seed has a search of its own. Under Sources is the score that the "
    "choice is made on, with its range over the trials. The last three columns show how sensitive "
    "the result is, and play no part in the choice: the mean over the split's targets for the "
    "chosen trial, for the second best on the sources, and its standard deviation over all trials."
)


def sentence(results: Results) -> str:
    """For the caption."""
    study = results.study
    if not study.search:
        return ""
    budget = max(spec.search.budget for spec in study.specs if spec.search)
    how = "on source validation"
    if study.search.select != "validation":
        how = "by leaving out each source in turn"
    text = (
        f"Each method's settings are the best of {plural(budget, 'trial')} "
        f"({'random' if study.search.trials else 'a grid'}), chosen {how} for each split and seed."
    )
    if failed := sum(len(choice.failed) for choice in results.choices.values()):
        text += f" {plural(failed, 'trial')} failed, and could not be chosen."
    if study.search.oracle:
        text += (
            " Oracle columns choose the trial on the target itself, so they are upper bounds and "
            "not domain generalization results."
        )
    return text


def chosen(results: Results) -> list[list[str]]:
    """A header, then a line for each search."""
    on_targets = _on_targets(results)
    lines = [
        [
            "Method",
            "Trained on",
            "Seed",
            "Trials",
            "Chosen",
            "Sources",
            "Target",
            "Runner-up",
            "S.d.",
        ]
    ]
    for key, choice in results.choices.items():
        spec = results.study.by_label[key[0]]
        distinct = len({run.id for run in choice.runs.values()})
        line = [spec.title, ", ".join(key[1]), str(key[2]), str(distinct)]
        # Equal trials are one run, which is no runner-up to itself.
        ranking = list({choice.runs[n].id: n for n in reversed(choice.ranking)}.values())
        ranking.sort(key=choice.ranking.index)
        if not (ranking and spec.search):
            lines.append([*line, "unfinished" if choice.scores or not choice.failed else "failed"])
            lines[-1] += [""] * 4
            continue
        best, scores = choice.runs[ranking[0]].spec, choice.scores.values()
        targets = [on_targets.get((key, trial)) for trial in ranking]
        known = [value for value in targets if value is not None]
        figures = [
            targets[0],
            targets[1] if targets[1:] else None,
            stdev(known) if known[1:] else None,
        ]
        lines.append(
            [
                *line,
                ", ".join(f"{name} {best.value(name)}" for name in spec.search.space),
                f"{choice.scores[ranking[0]]:.1f} ({min(scores):.1f} to {max(scores):.1f})",
                *("" if figure is None else f"{figure:.1f}" for figure in figures),
            ]
        )
    return lines


def trials(results: Results) -> list[list[object]]:
    """A header, then a line for each trial."""
    names = searched(results)
    lines: list[list[object]] = [
        ["method", "sources", "seed", "trial", "chosen", "source_score", *names, "run"]
    ]
    for (label, sources, seed), choice in results.choices.items():
        for number, run in choice.runs.items():
            space = run.spec.search.space if run.spec.search else {}
            values = [run.spec.value(name) if name in space else None for name in names]
            first = [label, "+".join(sources), seed, number, choice.ranking[:1] == [number]]
            lines.append([*first, choice.scores.get(number), *values, run.id])
    return lines


def searched(results: Results) -> list[str]:
    columns = results.study.specs
    return list(dict.fromkeys(name for c in columns if c.search for name in c.search.space))


def _on_targets(results: Results) -> dict[tuple[Key, int], float]:
    values = defaultdict(list)
    for evaluation, score in results.scored:
        if (value := metrics.value(score, results.study.settings.metric)) is not None:
            values[key_of(evaluation), evaluation.trial].append(value)
    return {key: fmean(found) for key, found in values.items()}
