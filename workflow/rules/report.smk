rule table:
    """A study's results, tables and figures, from its records."""
    input:
        scores=launch.scores,
        later=partial(launch.left_by_orphans, checkpoints.orphans),
    output:
        report("results/{study}/table.md", category="{study}"),
        report("results/{study}/table.csv", category="{study}"),
        report("results/{study}/figures/targets.png", category="{study}"),
        report("results/{study}/figures/curves.png", category="{study}"),
        "results/{study}/table.tex",
        "results/{study}/results.csv",
        "results/{study}/results.parquet",
        "results/{study}/figures/targets.pdf",
        "results/{study}/figures/curves.pdf",
    log:
        "logs/{study}/table.log",
    wildcard_constraints:
        study="[^/]+",
    retries: 0
    localrule: True
    run:
        launch.run(output, threads, log)


rule page:
    """All studies on one page."""
    input:
        launch.page_inputs,
        launch.further_files,
    output:
        report("results/index.html", category="All studies"),
    log:
        "logs/page.log",
    retries: 0
    localrule: True
    run:
        launch.run(output, threads, log)
