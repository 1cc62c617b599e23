"""Confusion matrices."""

import numpy as np
from matplotlib.figure import Figure

from epidg.report.by_class import confusions
from epidg.report.figures import Looks, panels
from epidg.report.results import Results


def confusion(results: Results, looks: Looks) -> Figure:
    asked, counted = results.study.settings.figures.confusion, confusions(results)
    assert asked
    labels = asked.methods or list(results.study.by_label)[:4]
    headings = [h for h in results.plan.headings if h.spec.label in labels and not h.oracle]
    targets = list(dict.fromkeys(target for _, target in counted)) or [""]
    figure, grid, shown = panels(targets, rows=len(headings), share_x=False)
    figure.set_size_inches(1 + 2.6 * len(shown), 0.6 + 2.6 * len(headings))
    for heading, row in zip(headings, grid, strict=True):
        for axes, target in zip(row, shown, strict=True):
            axes.set_title(f"{heading.title} on {target}")
            axes.grid(visible=False)
            if not (counts := counted.get((heading.key, target))):
                continue
            names = list(dict.fromkeys(label for label, _ in counts))
            matrix = np.array([[counts[label, said] for said in names] for label in names])
            shares = 100 * matrix / matrix.sum(1, keepdims=True).clip(min=1)
            axes.imshow(shares, "Blues", vmin=0, vmax=100)
            ticks = range(len(names) if len(names) <= 20 else 0)
            axes.set_xticks(ticks, names[: len(ticks)], rotation=90)
            axes.set_yticks(ticks, names[: len(ticks)])
            for (y, x), share in np.ndenumerate(shares) if len(names) <= 10 else ():
                colour = "white" if share > 50 else "black"
                axes.text(
                    x, y, f"{share:.0f}", ha="center", va="center", color=colour, size="x-small"
                )
        row[0].set_ylabel("True class")
    return figure
