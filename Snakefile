# download -> prepare -> train -> evaluate -> tables and figures -> the page.

from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"


rule all:
    """Every study that this machine can run, or those of `--config studies=A,B`."""
    default_target: True
    input:
        targets.tables,
        "results/index.html",


rule built_in:
    """The studies that need no network."""
    input:
        targets.tables,
        "results/index.html",


rule prepared:
    """Download and decode the studies' data, so that compute nodes can be offline."""
    input:
        targets.prepared,


include: "workflow/rules/data.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/probe.smk"
