rule download:
    """A study's datasets. Compute nodes are often offline, so it runs here."""
    output:
        touch(f"{FLAGS}/downloaded/{{study}}"),
    log:
        "logs/{study}/download.log",
    retries: 0
    localrule: True
    run:
        executor.run(stages.download, tasks.downloading(wildcards), output, log, threads, resources)


rule pull:
    """The models that a new score needs, and that only DVC has."""
    output:
        touch(f"{FLAGS}/pulled/{{study}}"),
    log:
        "logs/{study}/pull.log",
    retries: 0
    localrule: True
    run:
        executor.run(launch_stages.pull, tasks.pulling(wildcards), output, log, threads, resources)


rule pretrained:
    output:
        update("data/pretrained/{weights}.safetensors"),
    log:
        "logs/pretrained/{weights}.log",
    retries: 0
    localrule: True
    run:
        executor.run(
            stages.fetch_weights, tasks.fetching(wildcards), output, log, threads, resources
        )


rule prepare:
    """Decode a domain once, into a memory-mapped store."""
    input:
        downloads=inputs.downloaded_files,
    output:
        update(directory(f"data/prepared/{STORE}")),
    log:
        f"logs/prepared/{STORE}.log",
    wildcard_constraints:
        hash=HASH,
    priority: 2  # it takes all cores, and would wait long for them once runs have begun
    threads: threads_of(demands.preparing)
    resources:
        **resources_of(demands.preparing),
    run:
        executor.run(stages.prepare, tasks.preparing(wildcards), output, log, threads, resources)


rule features:
    """Pass a domain through a frozen network once."""
    input:
        domain=inputs.prepared_domain,
        weights=inputs.frozen_weights,
    output:
        update(directory(f"data/prepared/{STORE}-{{network}}-{{network_hash}}")),
    log:
        f"logs/prepared/{STORE}-{{network}}-{{network_hash}}.log",
    wildcard_constraints:
        hash=HASH,
        network_hash=HASH,
    priority: 2
    threads: threads_of(demands.features)
    resources:
        **resources_of(demands.features),
    run:
        executor.run(stages.features, tasks.preparing(wildcards), output, log, threads, resources)


ruleorder: features > prepare
