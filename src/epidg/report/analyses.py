"""The Episodic paper's Figures 5 and 6, drawn from the records."""

import pandas as pd
from matplotlib.figure import Figure

from epidg.data.samples import name_key
from epidg.evaluation.routing import PATHS
from epidg.report.figures import Looks, panels
from epidg.report.results import Results


def routing_data(results: Results) -> pd.DataFrame:
    settings = results.study.settings.figures.routing
    rows = [
        (
            getattr(settings, r["model"]),
            "+".join(e.run.sources),
            e.run.seed,
            r["data"],
            r["through"],
            path,
            r[path],
        )
        for e, score in results.planned("routing")
        for r in (score["routes"] if score else ())
        for path in PATHS
    ]
    return pd.DataFrame(
        rows, columns=["method", "sources", "seed", "data", "through", "shared", "accuracy"]
    )


def routing(results: Results, looks: Looks) -> Figure:
    settings, splits = results.study.settings.figures.routing, results.plan.splits
    assert settings
    wanted = (
        s for s, targets in splits.items() if name_key(settings.without) in map(name_key, targets)
    )
    sources = next(wanted, next(iter(splits)))
    pairs = [(i, j) for i in sources for j in sources if i != j]
    data = routing_data(results)
    data = data[data.sources == "+".join(sources)]

    figure = Figure(figsize=(min(20, max(7, 0.55 * len(pairs))), 3.8))
    titles = (
        "Shared extractor, another source's classifier",
        "Another source's extractor, shared classifier",
    )
    labels = [settings.baseline, settings.episodic]
    for axes, path, title in zip(figure.subplots(1, 2, sharey=True), PATHS, titles, strict=True):
        for side, label in zip((-0.2, 0.2), labels, strict=True):
            own = data[(data.shared == path) & (data.method == label)]
            values = [
                own.accuracy[(own.data == i) & (own.through == j)].astype(float) for i, j in pairs
            ]
            places = [place + side for place in range(len(pairs))]
            errors = [v.sem() if len(v) > 1 else 0 for v in values]
            axes.bar(
                places, [v.mean() for v in values], 0.4, yerr=errors, color=looks[label]["color"]
            )
        axes.set_xticks(
            range(len(pairs)),
            [f"{i} → {j}" for i, j in pairs],
            rotation=90 if pairs[6:] else 35,
            ha="center" if pairs[6:] else "right",
        )
        axes.set(title=title)
        axes.grid(axis="x", visible=False)
    figure.axes[0].set_ylabel("Source validation accuracy (%)")
    figure.supxlabel(
        f"Data → module, trained without {', '.join(splits[sources])}", fontsize="medium"
    )
    looks.legend(figure, labels)
    return figure


def weight_noise_data(results: Results) -> pd.DataFrame:
    rows = [
        (e.spec.label, e.target, e.run.seed, level, draw, accuracy)
        for e, score in results.planned("weight_noise")
        for level, draws in (
            zip(score["levels"], score["accuracies"], strict=True) if score else ()
        )
        for draw, accuracy in enumerate(draws)
    ]
    return pd.DataFrame(rows, columns=["method", "target", "seed", "level", "draw", "accuracy"])


def weight_noise(results: Results, looks: Looks) -> Figure:
    settings = results.study.settings.figures.weight_noise
    assert settings
    data = weight_noise_data(results).astype({"accuracy": float})
    targets = [target for scored in results.plan.splits.values() for target in scored]
    figure, grid, shown = panels(targets, rows=1)
    for axes, target in zip(grid[0], shown, strict=True):
        axes.set_title(target)
        for label in settings.methods:
            own = data[(data.target == target) & (data.method == label)]
            by_level = own.groupby(["level", "seed"]).accuracy.mean().groupby("level")
            mean, error = by_level.mean(), by_level.sem().fillna(0)
            axes.errorbar(mean.index, mean, error, markersize=3, linewidth=1.2, **looks[label])
        axes.set_xlabel("Noise (× weights' s.d.)" if settings.relative else "Noise (s.d.)")
    grid[0, 0].set_ylabel("Target accuracy (%)")
    looks.legend(figure, settings.methods)
    return figure
