rule download:
    """Download a study's data. It runs in the controller, as compute nodes are often offline."""
    output:
        touch(f"{FLAGS}/downloaded/{{study}}"),
    log:
        "logs/{study}/download.log",
    retries: 0
    localrule: True
    threads: 0  # it may wait minutes for a host, and must not keep a core from training
    resources:
        downloads=1,
    run:
        download.run(wildcards, output, log, threads, resources)


rule pull:
    """Fetch from DVC the models that a new score needs."""
    output:
        touch(f"{FLAGS}/pulled/{{study}}"),
    log:
        "logs/{study}/pull.log",
    retries: 0
    localrule: True
    run:
        pull.run(wildcards, output, log, threads, resources)


rule pretrained:
    """Download a network's pretrained weights."""
    output:
        update("data/pretrained/{weights}.safetensors"),
    log:
        "logs/pretrained/{weights}.log",
    retries: 0
    localrule: True
    threads: 0
    resources:
        downloads=1,
    run:
        pretrained.run(wildcards, output, log, threads, resources)


rule prepare:
    """Decode a domain once, into a memory-mapped store."""
    input:
        downloads=prepare.downloads,
    output:
        update(directory(f"data/prepared/{STORE}")),
    log:
        f"logs/prepared/{STORE}.log",
    wildcard_constraints:
        hash=HASH,
    priority: 2  # It needs many cores, and would wait long for them once training has begun.
    threads: prepare.threads
    resources:
        **prepare.resources,
    run:
        prepare.run(wildcards, output, log, threads, resources)


rule features:
    """Pass a domain through a frozen network once."""
    input:
        domain=features.domain,
        weights=features.weights,
    output:
        update(directory(f"data/prepared/{STORE}-{{network}}-{{network_hash}}")),
    log:
        f"logs/prepared/{STORE}-{{network}}-{{network_hash}}.log",
    wildcard_constraints:
        hash=HASH,
        network_hash=HASH,
    priority: 2
    threads: features.threads
    resources:
        **features.resources,
    run:
        features.run(wildcards, output, log, threads, resources)


ruleorder: features > prepare
