# A model's file is not an output, since `keep_weights` may delete it, or only DVC may have it.


rule train:
    """Train one method on one split with one seed. The target domain is never an input."""
    input:
        sources=train.sources,
        weights=train.weights,
        members=train.members,
        pulled=train.pulled,
    output:
        update(f"results/{{study}}/records/{RUN}/run.json"),
    log:
        f"logs/{{study}}/{RUN}.log",
    wildcard_constraints:
        hash=HASH,
    threads: train.threads
    resources:
        **train.resources,
    run:
        train.run(wildcards, output, log, threads, resources)


rule evaluate:
    """Score a run's model on one target."""
    input:
        runs=evaluate.runs,
        target=evaluate.targets,
        weights=evaluate.weights,
        pulled=evaluate.pulled,
    output:
        update(f"results/{{study}}/records/{RUN}/{{score}}.json"),
    log:
        f"logs/{{study}}/{RUN}.{{score}}.log",
    wildcard_constraints:
        hash=HASH,
        score=f"[^/]+-{HASH}",
    priority: 1  # before more training, so that scores arrive as the runs finish
    threads: evaluate.threads
    resources:
        **evaluate.resources,
    run:
        evaluate.run(wildcards, output, log, threads, resources)


# A pack does the work of many `train` or `evaluate` jobs in one job. Packs are used on a cluster,
# where each job waits in the queue, and in studies that are too large to plan job by job. A pack
# writes the same records as the single jobs would, but its declared output is an empty flag file.


use rule train as train_pack with:
    output:
        touch(f"{FLAGS}/{{study}}/train-{{pack}}"),
    log:
        "logs/{study}/packs/train-{pack}.log",


use rule evaluate as evaluate_pack with:
    output:
        touch(f"{FLAGS}/{{study}}/evaluate-{{pack}}"),
    log:
        "logs/{study}/packs/evaluate-{pack}.log",


launch.rules.share_overrides("train_pack", like="train")
launch.rules.share_overrides("evaluate_pack", like="evaluate")


checkpoint orphans:
    """Wait for the cluster's jobs of a launch that was killed."""
    output:
        touch(f"{FLAGS}/waited"),
    log:
        "logs/orphans.log",
    retries: 0
    localrule: True
    threads: 0
    run:
        controller.wait_for_orphans()


checkpoint searched:
    """Wait for a study's search. Its ablations are then planned with the chosen settings."""
    input:
        table.searches,
    output:
        touch(f"{FLAGS}/searched/{{study}}"),
    localrule: True
