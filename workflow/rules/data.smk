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
    shell:
        "exec {launch.worker} {output:q} {threads} >{log:q} 2>&1"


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
    shell:
        "exec {launch.worker} {output:q} {threads} >{log:q} 2>&1"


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
    shell:
        "exec {launch.worker} {output:q} {threads} >{log:q} 2>&1"
