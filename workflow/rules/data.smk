rule download:
    """A study's datasets, and models to pull. Compute nodes are often offline, so it runs here."""
    input:
        launch.after("download"),
    output:
        ".snakemake/epidg/downloaded/{study}",
    log:
        "logs/{study}/download.log",
    retries: 0
    localrule: True
    run:
        launch.run(output, threads, log)


rule pretrained:
    input:
        launch.after("pretrained"),
    output:
        update("data/pretrained/{weights}.safetensors"),
    log:
        "logs/pretrained/{weights}.log",
    retries: 0
    localrule: True
    run:
        launch.run(output, threads, log)


rule prepare:
    """Decode a domain once, into a memory-mapped store."""
    input:
        downloads=launch.after("prepare"),
    output:
        update(directory(f"data/prepared/{STORE}")),
    log:
        f"logs/prepared/{STORE}.log",
    wildcard_constraints:
        hash=HASH,
    priority: 2  # it takes all cores, and would wait long for them once runs have begun
    threads: launch.threads("prepare")
    resources:
        **launch.resources("prepare"),
    run:
        launch.run(output, threads, log)


rule features:
    """Pass a domain through a frozen network once."""
    input:
        domain=launch.stores("features"),
        pretrained=launch.after("features"),
    output:
        update(directory(f"data/prepared/{STORE}-{{network}}-{{network_hash}}")),
    log:
        f"logs/prepared/{STORE}-{{network}}-{{network_hash}}.log",
    wildcard_constraints:
        hash=HASH,
        network_hash=HASH,
    priority: 2
    threads: launch.threads("features")
    resources:
        **launch.resources("features"),
    run:
        launch.run(output, threads, log)


ruleorder: features > prepare
