rule download:
    """Datasets and pretrained weights. Compute nodes are often offline, so it runs here."""
    input:
        launch.after("download"),
    output:
        launch.receipt("download"),
    log:
        launch.log("download"),
    retries: 0
    localrule: True
    run:
        launch.work(output[0], threads, log[0])


rule prepare:
    """Decode each domain once, into a memory-mapped store."""
    input:
        launch.after("prepare"),
    output:
        launch.receipt("prepare"),
    log:
        launch.log("prepare"),
    threads: launch.threads("prepare")
    resources:
        mem_mb=launch.mem_mb("prepare"),
        runtime=launch.minutes("prepare"),
    run:
        launch.work(output[0], threads, log[0])


rule features:
    """Pass each domain through a frozen network once."""
    input:
        launch.after("features"),
    output:
        launch.receipt("features"),
    log:
        launch.log("features"),
    threads: launch.threads("features")
    resources:
        gpu=launch.gpu("features"),
        gpu_slots=launch.gpu_slots("features"),
        mem_mb=launch.mem_mb("features"),
        runtime=launch.minutes("features"),
    run:
        launch.work(output[0], threads, log[0])
