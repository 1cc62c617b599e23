# download -> prepare -> train -> evaluate -> tables and figures -> the page.
# The rules only name the stages. What is left to do is worked out in `epidg.workflow`.

from epidg.project import PAGE, STUDY_NAME
from epidg.workflow.launch import Launch

launch = Launch(workflow, config)


wildcard_constraints:
    launch=r"[\w-]+",
    study=STUDY_NAME,
    job=r"\d+",


rule all:
    """Every study that this machine can run."""
    default_target: True
    input:
        launch.tables,
        PAGE,


rule built_in:
    """The studies that need no network."""
    input:
        launch.tables,
        PAGE,


include: "workflow/rules/data.smk"
include: "workflow/rules/runs.smk"
include: "workflow/rules/report.smk"


onstart:
    launch.start()


onsuccess:
    launch.finish(succeeded=True)


onerror:
    launch.finish(succeeded=False)
