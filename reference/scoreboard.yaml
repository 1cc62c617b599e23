# The scoreboard's rows, in order. Published figures are in config/papers/, and ours are read from
# the records in the folders beside this file. After a change: make scoreboard
format: 1
tables:
  - title: ColoredMNIST (IRM paper)
    published: irm/colored_mnist
    methods: {erm: ERM, irm: IRM, grey: grey ERM}
    lacks: an hour of CPU time
  - title: ColoredMNIST (Fishr paper)
    published: fishr/colored_mnist
    methods: {vrex: V-REx, fishr: Fishr}
    lacks: two hours of CPU time
  - title: Rotated MNIST (MatchDG paper)
    published: matchdg/rotated_mnist
    methods: {erm: ERM}
    margin: 1.5
    lacks: an hour of CPU time
  - title: DSADS (SDMix paper)
    published: sdmix/dsads
    methods: {erm: ERM, mixup: Mixup, coral: CORAL, epi_fcr: Epi-FCR}
    unjudged:
      mixup: &unknown the paper does not give its baselines' settings
      coral: *unknown
      epi_fcr: it is not in the paper
    lacks: three hours of CPU time
  - title: Hospital readmission (TableShift)
    published: tableshift/readmission
    methods: {erm: MLP, boosting: boosting}
    margin: 1.5
    lacks: five minutes of CPU time
  - title: Digits, MNIST-M / USPS (MetaCNN's benchmark)
    published: metacnn/digits
    methods: {erm: ERM, randconv: RandConv, metacnn: MetaCNN}
    targets: [mnist_m, usps]
    lacks: three hours of CPU time
  - title: MetaCNN supplement, Table 1 (cost)
    methods: {metacnn: MetaCNN}
    unjudged: {metacnn: it holds no accuracies. The paper's page in the report has our counts of parameters and FLOPs}
    lacks: the runs of digits
  - title: MetaCNN supplement, Table 2 (DomainNet)
    published: metacnn/table2
    methods: {metacnn: MetaCNN}
    targets: [clipart, infograph, painting, quickdraw, real, sketch]
    lacks: DomainNet and a GPU
  - title: MetaCNN supplement, Table 3 (loss weights)
    published: metacnn/table3
    methods: {alpha_2_0: no reconstruction, metacnn: MetaCNN}
    lacks: SVHN and SYN
  - title: Episodic Table 1 (IXMAS)
    published: episodic/table1
    study: ixmas_360
    methods: &both {agg: AGG, epi_fcr: Epi-FCR}
    reduced: true
    differs: other actions, four cameras, our own features and shorter training
    lacks: the clips, and half an hour of CPU time
  - title: Episodic Table 2 (VLCS)
    published: episodic/table2
    methods: *both
    lacks: the DeCAF6 features
  - title: Episodic Table 3 (PACS, AlexNet)
    published: episodic/table3
    methods: *both
    lacks: AlexNet's weights and a GPU
  - title: Episodic Table 4 (PACS, ResNet-18)
    published: episodic/table4
    methods: *both
    each_target: true
    margin: 2
    lacks: a GPU, or one to four days of two CPU cores for each seed
  - title: Episodic Table 4, reduced
    published: episodic/table4
    study: pacs_small
    methods: *both
    each_target: true
    reduced: true
    differs: 112 pixels and 1,001 steps
    lacks: an hour of two CPU cores in float32 for each target and seed
  - title: Episodic Table 5 (ablation)
    published: episodic/table5
    methods: {epi_f: Epi-F, epi_fc: Epi-FC}
    lacks: AlexNet's weights and a GPU
  - title: Episodic Table 5, reduced
    published: episodic/table5
    study: pacs_small
    methods: {epi_f: Epi-F, epi_fc: Epi-FC} # AGG and Epi-FCR are under "Table 4, reduced"
    each_target: true
    reduced: true
    differs: ResNet-18 where the paper has AlexNet, 112 pixels and 1,001 steps
    lacks: half an hour of one CPU core in bfloat16 for each run
  - title: Episodic Table 6 (dataset sizes)
    lacks: the data of VLCS and Visual Decathlon
  - title: Episodic Table 7, one cell (Flowers)
    published: episodic/table7
    study: flowers
    methods: {pretrained: ImageNet features}
    targets: [vgg-flowers]
    differs: the images are a copy at 64 pixels, resized in another way than the Decathlon's
    lacks: the images
  - title: Episodic Table 7, reduced (Flowers)
    published: episodic/table7
    study: decathlon_small
    methods: {pretrained: ImageNet features, agg/concat: AGG, epi_r/concat: Epi-R}
    targets: [vgg-flowers] # ten of DTD's classes have no published figure
    reduced: true
    differs: three sources, 5,000 steps, and not the Decathlon's own files
    lacks: an hour of one CPU core in float32 for each method and seed
  - title: Episodic Table 7 (Visual Decathlon)
    published: episodic/table7
    methods: {agg/concat: AGG, epi_r/concat: Epi-R}
    lacks: the Decathlon images and a GPU
