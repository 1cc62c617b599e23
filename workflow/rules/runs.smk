rule train:
    """One long run, or several short ones. It is given the source domains only."""
    input:
        launch.after("train"),
    output:
        launch.receipt("train"),
    log:
        launch.log("train"),
    threads: launch.threads("train")
    resources:
        gpu=launch.gpu("train"),
        gpu_slots=launch.gpu_slots("train"),
        mem_mb=launch.mem_mb("train"),
        runtime=launch.minutes("train"),
    run:
        launch.work(output[0], threads, log[0])


rule evaluate:
    """Score trained models on their targets."""
    input:
        launch.after("evaluate"),
    output:
        launch.receipt("evaluate"),
    log:
        launch.log("evaluate"),
    priority: 1  # before more training, so that scores arrive as the runs finish
    threads: launch.threads("evaluate")
    resources:
        gpu=launch.gpu("evaluate"),
        gpu_slots=launch.gpu_slots("evaluate"),
        mem_mb=launch.mem_mb("evaluate"),
        runtime=launch.minutes("evaluate"),
    run:
        launch.work(output[0], threads, log[0])
