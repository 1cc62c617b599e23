rule download:
    """A study's datasets. Compute nodes are often offline, so it runs here."""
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
    """The models that a new score needs, and that only DVC has."""
    output:
        touch(f"{FLAGS}/pulled/{{study}}"),
    log:
        "logs/{study}/pull.log",
    retries: 0
    localrule: True
    run:
        pull.run(wildcards, output, log, threads, resources)


rule pretrained:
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
    priority: 2  # it takes all cores, and would wait long for them once runs have begun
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
