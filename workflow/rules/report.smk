rule table:
    """A study's results, tables and figures, from its records."""
    input:
        launch.table_inputs,
    output:
        launch.report_files,
    log:
        launch.own_log("{study}", "table"),
    retries: 0
    localrule: True
    params:
        job=launch.own_job("{study}", "table"),
    run:
        launch.work(params.job, threads, log[0])


rule page:
    """All studies on one page."""
    input:
        launch.page_inputs,
    output:
        PAGE,
    log:
        launch.own_log(PAGE.name, "page"),
    retries: 0
    localrule: True
    params:
        job=launch.own_job(PAGE.name, "page"),
    run:
        launch.work(params.job, threads, log[0])
