rule probe_cpu:
    """For `epidg doctor --profile`: check a node that runs jobs without a GPU."""
    input:
        probe_cpu.question,
    output:
        probe_cpu.answer,
    log:
        "logs/doctor/cpu.log",
    retries: 0
    resources:
        **probe_cpu.resources,
    run:
        probe_cpu.run(wildcards, output, log, threads, resources)


rule probe_gpu:
    """For `epidg doctor --profile`: check a node that runs jobs with a GPU."""
    input:
        probe_gpu.question,
    output:
        probe_gpu.answer,
    log:
        "logs/doctor/gpu.log",
    retries: 0
    resources:
        **probe_gpu.resources,
    run:
        probe_gpu.run(wildcards, output, log, threads, resources)


launch.rules.share_overrides("probe_cpu", like="prepare")
launch.rules.share_overrides("probe_gpu", like="train")
