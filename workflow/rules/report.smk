rule table:
    """Write a study's results, tables and figures from its records."""
    input:
        scores=table.scores,
        later=table.later_scores,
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
        table.run(wildcards, output, log, threads, resources)


rule page:
    """Write the page that shows all studies."""
    input:
        page.tables,
        page.further_files,
    output:
        report("results/index.html", category="All studies"),
    log:
        "logs/page.log",
    retries: 0
    localrule: True
    run:
        page.run(wildcards, output, log, threads, resources)
