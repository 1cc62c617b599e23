"""Runs are Snakemake's own files: they can be asked for, shown and built upon."""

import re
import shutil
import zipfile
from pathlib import Path

import standins
from helpers import CHECKOUT, feature_files, made_since, plan_of, put, snakemake, stamps, study

from epidg.records.pending import Work

OWN_RULE, HOST = re.findall(r"(?s)```python\n(.*?)```", (CHECKOUT / "docs/workflow.md").read_text())


def test_snakemake_shows_a_finished_study(project):
    feature_files()
    study(targets=["south", "west"], figures=["confusion"])
    snakemake()
    records = {str(path) for path in stamps("*.json") if path.parts[2] == "records"}
    summary = [line.split("\t") for line in snakemake("--summary").splitlines() if "\t" in line]
    assert len(records) == 4 and records <= {row[0] for row in summary}
    assert {(row[-2], row[-1]) for row in summary if "mine" in row[0]} == {("ok", "no update")}
    assert {row[-1] for row in summary[1:]} == {"no update"}

    graph = snakemake("--dag")
    rules = dict(re.findall(r'(\d+)\[label = "([a-z]+)', graph))
    edges = {(rules[a], rules[b]) for a, b in re.findall(r"(\d+) -> (\d+)", graph)}
    chain = ["prepare", "train", "evaluate", "table", "page", "all"]
    assert set(zip(chain, chain[1:], strict=False)) <= edges

    assert not re.search("(?i)warning", snakemake("--report", "report.zip"))
    shown = {Path(name).name for name in zipfile.ZipFile("report.zip").namelist()}
    assert {"table.md", "targets.png", "curves.png", "confusion.png", "index.html"} <= shown
    assert "Congratulations" in snakemake("--lint")


def test_one_run_is_a_target_and_a_users_rule_can_take_its_record(project):
    feature_files()
    study(targets="west", methods=["agg", "epi_r"], seeds=[0, 1])
    first = f"results/mine/records/{min(plan_of().runs)}/run.json"
    snakemake(first)
    assert list(stamps("*.json").keys() & stamps("run.json").keys()) == [Path(first)]
    assert not stamps("accuracy*") and not stamps("table*")
    assert not list(Path("data/prepared").glob("*/west-*"))
    assert "No study plans" in snakemake(first.replace("seed0", "seed7"), status=1)

    put("Snakefile", Path("Snakefile").read_text() + OWN_RULE.replace("epi_fcr", "agg"))
    before = stamps("*")
    snakemake("all_sizes")
    assert [path.parts[3] for path in made_since(before)] == ["agg"]
    assert [int(path.read_text()) for path in Path("sizes").rglob("*.txt")] == [163, 163]

    before = stamps("*")
    snakemake(first, "--force")
    assert len(made_since(before)) == 1


def test_another_workflow_uses_the_rules_as_a_module(project):
    feature_files()
    study(targets="west", methods=["agg", "epi_r"], runs_per_job=2)
    shutil.rmtree("profiles")
    put("config/config.yaml", "genome: hg38")
    put("Snakefile", HOST + '\nonsuccess:\n    shell("touch hooked")\n')
    assert "Results: results/mine/table.md" in snakemake()
    assert Path("paper/table.tex").read_text() == Path("results/mine/table.tex").read_text()
    assert len(stamps("run.json")) == 2 and Path("hooked").exists()
    before = stamps("*")
    assert "Nothing to be done" in snakemake()
    snakemake("--forcerun", "epidg_evaluate")
    assert before.keys() == stamps("*").keys() and not made_since(before)


def test_after_prepared_a_launch_needs_no_network(stock_project, server):
    standins.serve(server, "vlcs", standins.vlcs())
    study(dataset="vlcs", targets="SUN09", train={"steps": 2})
    snakemake("prepared", "--config", "studies=mine")
    plan = plan_of()
    assert not Work(plan).domains_to_prepare and not stamps("run.json")
    assert [path.name for path in Path("data/prepared").iterdir()] == ["vlcs"]
    shutil.rmtree("data/downloads")
    server.content.clear()
    snakemake("--config", "studies=mine")
    assert len(stamps("accuracy-*.json")) == 1
