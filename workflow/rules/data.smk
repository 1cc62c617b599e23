rule download:
    """Datasets and pretrained weights. Compute nodes are often offline, so it runs here."""
    input:
        launch.after("download"),
    output:
        launch.receipt("download"),
    log:
        launch.log("download"),
    localrule: True
    shell:
        "{launch.worker} {output:q} {threads} >{log:q} 2>&1"


rule prepare:
    """Decode each domain once, into a memory-mapped store."""
    input:
        launch.after("prepare"),
    output:
        launch.receipt("prepare"),
    log:
        launch.log("prepare"),
    threads: launch.threads("prepare")
    shell:
        "{launch.worker} {output:q} {threads} >{log:q} 2>&1"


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
    shell:
        "{launch.worker} {output:q} {threads} >{log:q} 2>&1"
