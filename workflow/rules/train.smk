# A model's file is no output: `keep_weights` may drop it, or DVC may not have pulled it yet.


rule train:
    """One method on one split with one seed. The target is no input, so it cannot leak."""
    input:
        sources=launch.stores("train"),
        downloads=launch.after("train"),  # such as pretrained weights
    output:
        update(f"results/{{study}}/records/{RUN}/run.json"),
    log:
        f"logs/{{study}}/{RUN}.log",
    wildcard_constraints:
        hash=HASH,
    threads: launch.threads("train")
    resources:
        **launch.resources("train"),
    run:
        launch.run(output, threads, log)


rule evaluate:
    """Score a run's model on one target."""
    input:
        record=launch.after("evaluate"),  # the run's run.json
        target=launch.stores("evaluate"),
    output:
        update(f"results/{{study}}/records/{RUN}/{{score}}.json"),
    log:
        f"logs/{{study}}/{RUN}.{{score}}.log",
    wildcard_constraints:
        hash=HASH,
        score=f"[^/]+-{HASH}",
    priority: 1  # before more training, so that scores arrive as the runs finish
    threads: launch.threads("evaluate")
    resources:
        **launch.resources("evaluate"),
    run:
        launch.run(output, threads, log)


# Many jobs of one of those rules as one: on a cluster, where each job waits in a queue, and in
# sweeps too large to plan job by job. A pack writes the same records, and its output is a flag.
for stage in ("train", "evaluate"):

    rule:
        name:
            f"{stage}_pack"
        input:
            domains=launch.stores(f"{stage}_pack"),
            other=launch.after(f"{stage}_pack"),
        output:
            f"{launch.folder.path}/packs/{{study}}/{stage}-{{hash}}",
        log:
            f"logs/{{study}}/packs/{stage}-{{hash}}.log",
        priority: int(stage == "evaluate")
        threads: launch.threads(f"{stage}_pack")
        resources:
            **launch.resources(f"{stage}_pack"),
        run:
            launch.run(output, threads, log)

    engine.share_overrides(workflow, f"{stage}_pack", like=stage)


checkpoint orphans:
    """Wait for the cluster's jobs of a launch that was killed."""
    output:
        touch(f"{launch.folder.path}/waited"),
    log:
        "logs/orphans.log",
    retries: 0
    localrule: True
    threads: 0
    run:
        launch.controller.wait_for_orphans()
