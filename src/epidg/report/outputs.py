"""Write a study's results, tables and figures, and tell whether they are up to date."""

from contextlib import suppress

from epidg.core.errors import UserError
from epidg.core.files import atomic, read_json, remove, write_json, write_text
from epidg.core.text import slug
from epidg.report import by_class, formats, searches
from epidg.report.claims import verdicts
from epidg.report.results import COLUMNS, Results
from epidg.report.table import for_papers
from epidg.report.tables import make_table, table_names
from epidg.runs.plan import Plan
from epidg.runs.study_settings import MAIN

FIGURES = {
    "targets": "Accuracy on each target: mean, standard error and single seeds.",
    "curves": "Training curves, as means over seeds. They show the sources only.",
    "routing": "After the Episodic paper's Figure 5: each source's validation data through another "
    "source's modules, with the standard error over seeds. The baseline borrows the episodic run's "
    "modules, which it never met: without pretrained weights it has no reason to beat chance.",
    "weight_noise": "After the Episodic paper's Figure 6: target accuracy under Gaussian noise on "
    "the weights, averaged over draws, with the standard error over seeds.",
    "selected": "After the MetaCNN supplement's Figure 1: average target accuracy against the "
    "number of atoms selected, with the standard error over seeds.",
    "atoms": "After the MetaCNN supplement's Figure 2: 16 atoms of each block in the first run (an "
    "atom of a feature map is drawn as its channels, in a square), and how often atoms are "
    "selected for source validation images. The share never used is a mean over runs.",
    "search": "Each trial's score on the sources, from that of the trial chosen in its search, "
    "which is filled in. A flat cloud means that the setting matters little.",
    "confusion": "Where each class's samples go (%), over all seeds. Studies with over 100 classes "
    "have this in their predictions only.",
}
# Every study has these. Further tables, figures and the claims are made beside them.
FILES = [
    "table.md",
    "table.tex",
    "table.csv",
    "results.csv",
    "results.parquet",
    *(f"figures/{name}.{kind}" for name in ("targets", "curves") for kind in ("png", "pdf")),
]
_STAMP = ".report.json"


def figure_names(plan: Plan) -> list[str]:
    asked = plan.study.settings.figures
    return [name for name in FIGURES if getattr(asked, name, name != "search" or plan.study.search)]


def table_stem(name: str) -> str:
    return "table" if name == MAIN else f"table_{name}"


def is_current(results: Results) -> bool:
    folder = results.plan.folder
    with suppress(OSError, UserError, KeyError):
        made = read_json(folder / _STAMP)
        return made["stamp"] == results.stamp and all((folder / f).exists() for f in made["files"])
    return False


def further_files(plan: Plan) -> list[str]:
    """The Markdown and PNG files that were last written besides `FILES`."""
    stamp = plan.folder / _STAMP
    names = read_json(stamp)["files"] if stamp.exists() else []
    shown = (name for name in names if name.endswith((".md", ".png")) and name not in FILES)
    return [name for name in shown if (plan.folder / name).exists()]


def write(results: Results) -> None:
    from epidg.report import analyses, bomf_figures, confusion_figure, figures, search_figure
    from epidg.report.frame import frame

    plan, rows = results.plan, results.rows()
    _remove_earlier(plan)
    with atomic(plan.folder / "results.parquet") as partial:
        frame(rows).to_parquet(partial, index=False)
    texts = {"results.csv": formats.csv_of(list(COLUMNS), ([r[c] for c in COLUMNS] for r in rows))}
    for name in table_names(results):
        table, stem = make_table(results, name), table_stem(name)
        texts[f"{stem}.csv"] = formats.table_csv(table)
        label = slug(plan.name) + stem.removeprefix("table")
        texts[f"{stem}.tex"] = formats.latex(table, label)
        texts[f"{stem}.paper.tex"] = formats.latex(for_papers(table), label)
        texts[f"{stem}.md"] = formats.markdown(table)
    if judged := verdicts(results):
        texts |= {
            "claims.md": formats.claims_markdown(judged),
            "claims.csv": formats.claims_csv(judged),
        }
    listings = {"per_class": by_class.per_class, "confusion": by_class.confusion_lines}
    if results.choices:
        listings["trials"] = searches.trials
        grid = [list(map(formats.markdown_text, line)) for line in searches.chosen(results)]
        texts["search.md"] = (
            f"# The search\n\n{formats.markdown_grid(grid)}\n\n{searches.EXPLANATION}\n"
        )
    texts |= {f"{name}.csv": formats.csv_of([], lines(results)) for name, lines in listings.items()}
    drawn = []
    modules = {
        "targets": figures,
        "curves": figures,
        "routing": analyses,
        "weight_noise": analyses,
        "selected": bomf_figures,
        "atoms": bomf_figures,
        "search": search_figure,
        "confusion": confusion_figure,
    }
    for name in figure_names(plan):
        module = modules[name]
        figures.save(getattr(module, name), results, plan.folder / "figures" / name)
        drawn += [f"figures/{name}.png", f"figures/{name}.pdf"]
        if source := getattr(module, f"{name}_data", None):
            data = source(results)
            texts[f"figures/{name}.csv"] = formats.csv_of(list(data), data.itertuples(index=False))
    for name, text in texts.items():
        write_text(plan.folder / name, text)
    files = ["results.parquet", *drawn, *texts]
    write_json(plan.folder / _STAMP, {"stamp": results.stamp, "files": files})


def discard(plan: Plan) -> None:
    """For a study that could not start: a table with no result in it is no table."""
    _remove_earlier(plan)
    for folder in (plan.folder / "figures", plan.folder):
        with suppress(OSError):
            folder.rmdir()


def _remove_earlier(plan: Plan) -> None:
    """A table that the study no longer asks for would stand there with old numbers."""
    with suppress(OSError, UserError, KeyError):
        for name in read_json(plan.folder / _STAMP)["files"]:
            if (plan.folder / name).resolve().is_relative_to(plan.folder.resolve()):
                (plan.folder / name).unlink(missing_ok=True)
    remove(plan.folder / _STAMP)
