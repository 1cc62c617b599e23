"""The page of each paper, and the order of the report's index."""

import html
import re
from pathlib import Path

import pytest
from helpers import feature_files, made_up_run, plan_of, put, run_here, steady_score, study

from epidg.project import Config, study_files
from epidg.records import reference
from epidg.records.default_studies import status_of
from epidg.records.records import TRAINING, Records
from epidg.report import stamps
from epidg.report.html import page
from epidg.report.html.papers import claims_by_paper
from epidg.report.overview import overview
from epidg.report.papers import markdown, scoreboard
from epidg.report.papers.pages import paper_pages, tally
from epidg.report.papers.runs import AllRuns
from epidg.report.results import Results
from epidg.study.papers import papers

TABLE_4 = "config/studies/pacs_resnet18.yaml"


def record(plan, accuracies, seeds=(0, 1, 2), targets=None):
    """Make up the records of some methods. Over three seeds, each has the given mean."""
    for e in plan.evaluations:
        is_wanted = e.run.seed in seeds and e.target in (targets or plan.domains)
        if e.spec.label in accuracies and e.scorer == "accuracy" and is_wanted:
            Records(plan).write(e.run, TRAINING, made_up_run())
            Records(plan).write(
                e.run, e.name, steady_score(accuracies[e.spec.label] + e.run.seed - 1)
            )


def as_reference(name):
    put(reference.FOLDER / name / "study.yaml", Path(f"config/studies/{name}.yaml").read_text())
    return reference.plan_of(name)


def section_of(name, *studies):
    episodic = paper_pages(AllRuns([Results(plan_of(study)) for study in studies]))[0]
    return next(section for section in episodic.sections if section.exhibit.name == name)


def lines(section, row):
    return [(source.label, *cells) for source, cells in section.grid.lines(row)]


def write_pages():
    page.write([overview(status_of(name, Config(), False)) for name in study_files()])


def text_of(file):
    body = Path("results", file).read_text().partition("<main>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def test_a_fresh_project_has_every_table_and_figure_in_the_papers_order(project):
    write_pages()
    episodic = ["Figures 1 to 4", *(f"Table {n}" for n in (1, 2, 3, 4)), "Section 4.4", "Figure 5"]
    episodic += ["Table 5", "Table 6", "Figure 6", "Table 7"]
    metacnn = ["Figure 1", "Figure 2", "Table 1", "Table 2", "Table 3", "Digits", "PACS"]

    def headings(file):
        return re.findall(r'class="paper".*\n<h2>(.*?):', Path("results", file).read_text())

    assert headings("paper-episodic.html") == episodic
    assert headings("paper-metacnn.html") == metacnn
    assert headings("report.html")[: len(episodic + metacnn)] == episodic + metacnn
    for file in ("paper-episodic.html", "report.html"):
        text = text_of(file)
        assert "L,C,S → V quoted 63.7 60.6 63.9 67.1 67.7 66.4 67.7 66.5 65.4 67.1" in text
        assert "VD score quoted 185 265 185 277 202 279 194 284 202 304 217" in text
        assert "PACS quoted 9,991 4 7 ours 9,991 4 7" in text
        assert "Needs VLCS as DeCAF6 features. Cost The study has 960 runs" in text
        assert "Run epidg run vlcs" in text
        assert (
            "(to test it: epidg run vlcs )" in text and "`" not in text.partition("// A click")[0]
        )

    for file in ("index.html", "report.html", "paper-episodic.html"):
        for link in re.findall(r'<a href="([^"]*)"', Path("results", file).read_text()):
            target, _, anchor = link.partition("#")
            assert not (target and file == "report.html")
            assert not anchor or f'id="{anchor}"' in Path("results", target or file).read_text()
    assert stamps.page_is_current([])
    Path("results/paper-metacnn.html").unlink()
    assert not stamps.page_is_current([])


def test_the_stated_costs_are_those_of_the_stock_studies(stock_project):
    for paper in papers().values():
        for name, recipe in paper.recipes.items():
            plan = plan_of(name)
            assert (recipe.runs, recipe.steps) == (len(plan.runs), plan.study.train.steps), name
        assert {exhibit.table for exhibit in paper.contents} >= paper.tables.keys()


def test_the_command_on_a_papers_page_makes_the_runs_that_judge_its_claims(stock_project):
    for paper in papers().values():
        assert all(table.study in paper.studies_of(table) for table in paper.tables.values())
    assert section_of("Table 1").command == "epidg run ixmas_clips"
    verdict, cure = claims_by_paper(AllRuns([]))["episodic"][0]
    assert (verdict.verdict, cure) == ("not run", "to test it: `epidg run ixmas_clips`")

    plan = plan_of("ixmas_clips")
    record(plan, {"agg": 80, "epi_fcr": 90})
    verdict, whose = claims_by_paper(AllRuns([Results(plan)]))["episodic"][0]
    assert (verdict.verdict, whose) == ("supported", "by your runs")


def test_a_reduced_study_gives_its_verdicts_on_the_page_and_the_scoreboard(no_reference):
    record(as_reference("pacs_small"), {"agg": 70, "epi_fcr": 80})
    write_pages()
    for text in (text_of("paper-episodic.html"), markdown.markdown().replace("\\", "")):
        assert (
            "“Epi-FCR beats AGG” is supported: with 3 seeds, "
            "the difference is +10.0 [+10.0, +10.0] for Epi-FCR − AGG."
        ) in text
        assert "“Epi-FCR's minima are flatter” has no verdict" in text
    # The claims of the full-size protocol are still untested.
    assert {v.verdict for v, _ in claims_by_paper(AllRuns([]))["episodic"]} == {"not run"}


def test_the_users_runs_come_first_and_the_reference_fills_what_they_lack(no_reference):
    section = section_of("Table 4")
    assert (section.state, section.lacks) == ("not run", "Nothing has been run at full size.")

    record(as_reference("pacs_resnet18"), {"agg": 79})
    plan = plan_of("pacs_resnet18")
    record(plan, {"epi_fcr": 71}, seeds=[0], targets=["sketch"])
    section = section_of("Table 4", "pacs_resnet18")
    assert lines(section, "sketch") == [
        ("quoted", "70.3", "74.3", "71.5", "69.0", "73.0"),
        ("yours", "", "", "", "", "70.0 (n = 1)"),
        ("ours", "79.0 ± 0.6", "", "", "", ""),
    ]
    assert section.state == "partly run"
    assert section.lacks == (
        "There are no runs of DANN, MLDG and Reptile. "
        "Some targets or seeds are missing for Epi-FCR."
    )

    record(plan, {"agg": 80, "epi_fcr": 81})
    section = section_of("Table 4", "pacs_resnet18")
    assert [line[0] for line in lines(section, "Average")] == ["quoted", "yours"]
    assert section.summary == "You reproduce AGG with 80.0 (79.1) and Epi-FCR with 81.0 (81.5)."
    record(plan, {"epi_fcr": 70})
    section = section_of("Table 4", "pacs_resnet18")
    assert section.state == "differs" and "11.5 below the paper" in section.summary


def test_runs_with_other_settings_or_targets_never_reproduce_a_table(no_reference):
    stock = Path(TABLE_4).read_text()
    put(TABLE_4, stock.replace("steps: 3001", "steps: 600"))
    record(plan_of("pacs_resnet18"), {"agg": 79.1, "epi_fcr": 81.5})
    section = section_of("Table 4", "pacs_resnet18")
    assert {verdict.line.verdict for verdict in section.verdicts} == {"not judged"}
    assert "steps 600, not 3001" in section.grid.ours[0].explanation

    put(TABLE_4, stock + "targets: [photo, sketch]\n")
    record(plan_of("pacs_resnet18"), {"agg": 79.1, "epi_fcr": 81.5})
    section = section_of("Table 4", "pacs_resnet18")
    assert {verdict.line.verdict for verdict in section.verdicts} == {"not judged"}
    assert lines(section, "Average")[1][1] == "79.1 ± 0.6 †"


def test_a_reduced_protocol_is_marked_and_counted_apart(no_reference):
    record(as_reference("pacs_small"), {"agg": 79.1, "epi_fcr": 81.5})
    section = section_of("Table 4")
    assert [line[0] for line in lines(section, "photo")] == ["quoted", "ours, reduced"]
    assert section.lacks == "Nothing has been run at full size."
    assert [verdict.line.verdict for verdict in section.verdicts] == ["not judged"] * 2
    assert "The protocol is reduced: smaller images" in section.grid.ours[0].explanation
    counted = tally([section, section_of("Table 2"), section_of("Figures 1 to 4")])
    assert counted == "1 run only with a reduced protocol, 1 not run"


def test_the_reduced_ablation_is_shown_under_table_5_and_stays_out_of_table_4(no_reference):
    plan = as_reference("pacs_small")
    record(plan, {"agg": 70, "epi_fcr": 76})
    assert section_of("Table 5").summary.startswith("There is no average yet for Epi-F and Epi-FC.")

    record(plan, {"epi_f": 72, "epi_fc": 74})
    ablation = section_of("Table 5")
    assert lines(ablation, "Average")[1] == (
        "ours, reduced",
        *(f"{mean}.0 ± 0.6" for mean in (70, 72, 74, 76)),
    )
    assert {verdict.line.verdict for verdict in ablation.verdicts} == {"not judged"}
    assert "The protocol is reduced: ResNet-18" in ablation.grid.ours[0].explanation
    filled = [cell for cell in lines(section_of("Table 4"), "Average")[1] if cell]
    assert filled == ["ours, reduced", "70.0 ± 0.6", "76.0 ± 0.6"]


def test_the_summary_of_a_reduced_protocol_keeps_one_seed_apart_from_three(no_reference):
    plan = as_reference("pacs_small")
    record(plan, {"agg": 70})
    record(plan, {"epi_fcr": 72}, seeds=[0])
    assert section_of("Table 4").summary.startswith(
        "We get 70.0 (79.1) for AGG, with 3 seeds. We get 71.0 (81.5) for Epi-FCR, with 1 seed."
    )


def test_a_reduced_protocol_stays_out_of_the_summary_of_full_size_runs(no_reference):
    record(as_reference("pacs_resnet18"), {"agg": 79.1})
    record(as_reference("pacs_small"), {"agg": 70, "epi_fcr": 71})
    assert section_of("Table 4").summary == (
        "We reproduce AGG with 79.1 (79.1). There is no average yet for Epi-FCR. "
        "There are also runs of a reduced protocol."
    )


def test_the_scoreboard_counts_differing_and_missing_results_apart(no_reference):
    without_runs = len(scoreboard.lines())
    record(as_reference("pacs_resnet18"), {"agg": 79.1, "epi_fcr": 70})
    assert markdown.markdown().startswith(
        "The results below: 1 reproduced, 1 different from the paper, 1 not judged, "
        f"and {without_runs - 2} not run."
    )


@pytest.mark.parametrize("name", ["pacs_alexnet", "pacs_small"])
def test_a_figure_is_drawn_from_the_records_once_all_its_methods_have_data(no_reference, name):
    plan = as_reference(name)
    for method, is_drawn in (("agg", False), ("epi_fcr", True)):
        for e in plan.evaluations:
            if e.scorer == "weight_noise" and e.spec.label == method and e.target == "photo":
                Records(plan).write(e.run, TRAINING, made_up_run())
                score = {"levels": [0, 0.1], "accuracies": [[80.0], [70.0, 72.0]], "samples": 100}
                Records(plan).write(e.run, e.name, score)
        assert bool(section_of("Figure 6").drawn_from) == is_drawn
    section = section_of("Figure 6")
    assert "have not finished" in section.summary + section.lacks
    page.write([])
    for file in ("paper-episodic.html", "report.html"):
        assert 'alt="Figure 6, part 1"' in Path("results", file).read_text()


def test_a_figure_is_finished_without_the_methods_that_it_does_not_draw(no_reference):
    file = Path("config/studies/pacs_small.yaml")
    kept = [line for line in file.read_text().splitlines() if "routing" not in line]
    put(file, "\n".join(kept))
    plan = as_reference("pacs_small")
    record(plan, {"agg": 70, "epi_fcr": 72})
    curve = {"levels": [0, 0.1], "accuracies": [[80.0], [70.0, 72.0]], "samples": 100}
    for e in plan.evaluations:
        if e.scorer == "weight_noise":
            Records(plan).write(e.run, e.name, curve)
    section = section_of("Figure 6")
    assert section.drawn_from and "have not finished" not in section.summary


@pytest.mark.slow
def test_own_studies_come_first_and_side_by_side_and_demonstrations_last(stock_project):
    feature_files()
    for name, hidden in (("narrow", [4]), ("wide", [16])):
        study(name, targets="west", network={"name": "mlp", "hidden": hidden})
        run_here(name)
    study("waiting", seeds=[7])
    record(plan_of("rotated_mnist"), {"agg": 80})
    record(plan_of("pacs_resnet18"), {"agg": 80})
    write_pages()

    index = Path("results/index.html").read_text()
    ids = ["narrow", "wide", "episodic/contents", "metacnn/contents", "pacs_resnet18"]
    assert re.findall(r'<section[^>]* id="([^"]*)"', index) == [*ids, "rotated_mnist"]
    assert "waiting not run epidg run waiting" in text_of("index.html")
    assert index.index('<span class="name">waiting') < index.index('id="episodic/contents"')
    for name, hidden in (("narrow", 4), ("wide", 16)):
        [(_, score)] = Results(plan_of(name)).scored
        best = f"AGG {score['accuracy']:.1f}"
        assert f"{name} {best} {best} accuracy 1 mlp {hidden}," in text_of("index.html")
