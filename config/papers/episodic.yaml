# Published figures, copied from the paper's tables, and its claims. None of this is our result.
# Under each table stand the settings that the paper or the authors' code states: a study that
# departs from them gets no difference from these figures, and its caption says why.
title: Episodic Training for Domain Generalization
source: Li et al. 2019
short: Episodic
whole: true
about: >-
  This page has every table and figure of the paper, in its order. A later version of the paper adds CrossGrad and
  MetaReg. Our studies run both, but we do not have that version's figures.

contents:
  - name: Figures 1 to 4
    title: Diagrams of the method
    note: >-
      They show the shared network (AGG), the domain-specific networks, the episodes that cross the two, and the random
      classifier. They hold no results.
  - name: Table 1
    title: Actions across cameras (IXMAS)
    table: table1
    corner: &pairs Sources → target
    studies: [ixmas_clips, ixmas]
    reduced: {ixmas_360: "other actions, four cameras, our own features and shorter training"}
    note: The paper's features have no known public source, so epidg computes its own from the clips.
  - name: Table 2
    title: Objects across datasets (VLCS)
    table: table2
    corner: *pairs
    studies: vlcs
    note: V is VOC2007, L is LabelMe, C is Caltech101 and S is SUN09.
  - name: Table 3
    title: PACS with AlexNet
    table: table3
    corner: *pairs
    studies: pacs_alexnet
    note: &pacs A is art painting, C is cartoon, P is photo and S is sketch.
  - name: Table 4
    title: PACS with ResNet-18
    table: table4
    corner: *pairs
    studies: pacs_resnet18
    reduced: {pacs_small: smaller images and fewer steps}
    note: *pacs
  - name: Section 4.4
    title: Frozen against accumulated batch norm
    table: batch_norm
    corner: *pairs
    studies: pacs_resnet18
    note: The paper gives the two averages in its text. The other quoted figures are those of AGG in Table 4.
  - name: Figure 5
    title: Data sent through another domain's modules
    figure: routing
    methods: [agg, epi_fcr]
    studies: pacs_alexnet
    reduced: &small_resnet {pacs_small: "ResNet-18, smaller images and fewer steps"}
    note: >-
      In the paper, Epi-FCR is more accurate than AGG when one source's data goes through another source's classifier
      or extractor. We do not have the plotted values, so none is quoted.
  - name: Table 5
    title: Ablation on PACS with AlexNet
    table: table5
    corner: *pairs
    studies: pacs_alexnet
    reduced: *small_resnet
  - name: Table 6
    title: Sizes of the benchmarks
    corner: Benchmark
    studies: decathlon
    sizes:
      VLCS: {studies: vlcs, quoted: [10729, 4, 5]}
      PACS: {studies: [pacs_resnet18, pacs_alexnet, pacs_small], quoted: [9991, 4, 7]}
      VD-DG: {studies: decathlon, quoted: [238215, 9, 2128]}
    note: >-
      VD-DG is Visual Decathlon without ImageNet. Each row is counted from the data that the runs for Table 2, 4 or 7
      have read.
  - name: Figure 6
    title: Accuracy under noise on the weights
    figure: weight_noise
    methods: [agg, epi_fcr]
    studies: pacs_alexnet
    reduced: *small_resnet
    note: >-
      In the paper, Epi-FCR loses accuracy more slowly than AGG as the noise grows. We do not have the plotted values,
      so none is quoted.
  - name: Table 7
    title: Features for new tasks (Visual Decathlon)
    table: table7
    studies: decathlon
    reduced:
      flowers: one cell only, with images from Flowers-102 instead of the Decathlon's files
      decathlon_small: fewer sources, targets and steps, ten of DTD's 47 classes, and not the Decathlon's own files
    note: The trained features and ImageNet's are either put side by side (concat) or averaged (mean).

recipes:
  ixmas_clips: {needs: the IXMAS clips, runs: 1200, steps: 3000}
  vlcs: {needs: VLCS as DeCAF6 features, runs: 960, steps: 3000}
  pacs_alexnet: {needs: "PACS, AlexNet's weights and a GPU", runs: 180, steps: 45000}
  pacs_resnet18:
    needs: PACS, and a GPU or days of CPU time
    runs: 96
    steps: 3001
    one_run: --method epi_fcr --target sketch --seed 0
    time: >-
      On two cores of an AMD EPYC with bfloat16, a run of AGG takes about 85 minutes, and one of Epi-FCR 170 to 215
      minutes. With only AVX2, they take 6 and 16 hours.
  decathlon: {needs: Visual Decathlon and a GPU, runs: 21, steps: 100000}

names:
  dica: DICA
  lre_svm: LRE-SVM
  d_mtae: D-MTAE
  ccsa: CCSA
  mmd_aae: MMD-AAE
  dsn: DSN
  tf_cnn: TF-CNN
  fusion: Fusion
  dann: DANN
  mldg: MLDG
  reptile: Reptile
  agg: AGG
  agg_accumulated: AGG with accumulated statistics
  epi_f: Epi-F
  epi_fc: Epi-FC
  epi_fcr: Epi-FCR
  pretrained: ImageNet PT
  agg/concat: AGG concat
  agg/mean: AGG mean
  dann/concat: DANN concat
  dann/mean: DANN mean
  mldg/concat: MLDG concat
  mldg/mean: MLDG mean
  reptile/concat: Reptile concat
  reptile/mean: Reptile mean
  epi_r/concat: Epi-R concat
  epi_r/mean: Epi-R mean
  cam4: 0,1,2,3 → 4
  cam3: 0,1,2,4 → 3
  cam2: 0,1,3,4 → 2
  cam1: 0,2,3,4 → 1
  cam0: 1,2,3,4 → 0
  VOC2007: L,C,S → V
  LabelMe: V,C,S → L
  Caltech101: V,L,S → C
  SUN09: V,L,C → S
  art_painting: C,P,S → A
  cartoon: A,P,S → C
  photo: A,C,S → P
  sketch: A,C,P → S
  aircraft: Aircraft
  dtd: D. Textures
  vgg-flowers: VGG-Flowers
  ucf101: UCF101

tables:
  table1:
    name: Table 1
    study: ixmas
    dataset: ixmas
    network: {name: mlp, hidden: [2000]}
    train: {optimizer: sgd, lr: 1e-4, momentum: 0.9, weight_decay: 5e-5}
    targets: [cam4, cam3, cam2, cam1, cam0]
    columns:
      dica: [61.5, 72.5, 74.7, 67.0, 71.4, 69.4]
      lre_svm: [75.8, 86.9, 84.5, 83.4, 92.3, 84.6]
      d_mtae: [78.0, 92.3, 91.2, 90.1, 93.4, 87.0]
      ccsa: [75.8, 92.3, 94.5, 91.2, 96.7, 90.1]
      mmd_aae: [79.1, 94.5, 95.6, 93.4, 96.7, 91.9]
      dann: [75.0, 94.1, 97.3, 95.4, 95.7, 91.5]
      mldg: [70.7, 93.6, 97.5, 95.4, 93.6, 90.2]
      reptile: [70.5, 93.5, 96.9, 96.2, 94.1, 90.2]
      agg: [73.1, 94.2, 95.7, 95.7, 94.4, 90.6]
      epi_fcr: [76.9, 94.8, 99.0, 98.0, 96.3, 93.0]
    note: The paper prints 87.0 as D-MTAE's average, but its five figures average 89.0.
    claims:
      - text: Epi-FCR beats AGG on IXMAS (Table 1)
        beats: {epi_fcr: agg}
      - text: Epi-FCR beats every competitor on IXMAS (Table 1)
        beats: {epi_fcr: [dica, lre_svm, d_mtae, ccsa, mmd_aae, dann, mldg, reptile]}

  table2:
    name: Table 2
    study: vlcs
    dataset: vlcs
    split: {test: 0.3}
    network: {name: mlp, hidden: [1024, 128]}
    train: {optimizer: sgd, lr: 1e-3, momentum: 0.9, weight_decay: 5e-5}
    targets: [VOC2007, LabelMe, Caltech101, SUN09]
    columns:
      dica: [63.7, 58.2, 79.7, 61.0, 65.7]
      lre_svm: [60.6, 59.7, 88.1, 54.9, 65.8]
      d_mtae: [63.9, 60.1, 89.1, 61.3, 68.6]
      ccsa: [67.1, 62.1, 92.3, 59.1, 70.2]
      mmd_aae: [67.7, 62.6, 94.4, 64.4, 72.3]
      dann: [66.4, 64.0, 92.6, 63.6, 71.7]
      mldg: [67.7, 61.3, 94.4, 65.9, 72.3]
      reptile: [66.5, 61.0, 92.9, 64.9, 71.3]
      agg: [65.4, 60.6, 93.1, 65.8, 71.2]
      epi_fcr: [67.1, 64.3, 94.1, 65.9, 72.9]
    note: The paper's authors chose Epi-FCR's loss weights on the target, which favours it.
    claims:
      - text: Epi-FCR beats AGG on VLCS (Table 2)
        beats: {epi_fcr: agg}
      - text: Epi-FCR beats every competitor on VLCS (Table 2)
        beats: {epi_fcr: [dica, lre_svm, d_mtae, ccsa, mmd_aae, dann, mldg, reptile]}

  table3:
    name: Table 3
    <<: &alexnet
      study: pacs_alexnet
      dataset: pacs
      split: {use: official}
      network: {name: alexnet, weights: torchvision, image_size: 224}
      train: {steps: 45000, batch_per_domain: 32, optimizer: sgd, lr: 1e-3, momentum: 0.9, weight_decay: 5e-5}
      targets: [art_painting, cartoon, photo, sketch]
    columns:
      dica: [64.6, 64.5, 91.8, 51.1, 68.0]
      lre_svm: [59.7, 52.8, 85.5, 37.9, 59.0]
      d_mtae: [60.3, 58.7, 91.1, 47.9, 64.5]
      dsn: [61.1, 66.5, 83.3, 58.6, 67.4]
      tf_cnn: [62.9, 67.0, 89.5, 57.5, 69.2]
      mldg: [66.2, 66.9, 88.0, 59.0, 70.0]
      fusion: [64.1, 66.8, 90.2, 60.1, 70.3]
      dann: [63.2, 67.5, 88.1, 57.0, 69.0]
      agg: [63.4, 66.1, 88.5, 56.6, 68.7]
      epi_fcr: [64.7, 72.3, 86.1, 65.0, 72.0]
    claims:
      - text: Epi-FCR beats AGG on PACS with AlexNet (Table 3)
        beats: {epi_fcr: agg}
      - text: Epi-FCR beats every competitor on PACS with AlexNet (Table 3)
        beats: {epi_fcr: [dica, lre_svm, d_mtae, dsn, tf_cnn, mldg, fusion, dann]}

  table4:
    name: Table 4
    <<: &resnet18
      study: pacs_resnet18
      dataset: pacs
      split: {use: official}
      network: {name: resnet18, weights: torchvision, image_size: 224, batch_norm: frozen}
      train: {steps: 3001, batch_per_domain: 32, optimizer: sgd, lr: 1e-3, momentum: 0.9, weight_decay: 1e-4}
      targets: [art_painting, cartoon, photo, sketch]
    by_column:
      epi_fcr: {settings: {lambda_f: 2.0, lambda_c: 0.05, lambda_r: 0.1, warmup: 500}}
    columns:
      agg: [77.6, 73.9, 94.4, 70.3, 79.1]
      dann: [81.3, 73.8, 94.0, 74.3, 80.8]
      mldg: [79.5, 77.3, 94.3, 71.5, 80.7]
      reptile: [80.7, 75.5, 94.9, 69.0, 80.0]
      epi_fcr: [82.1, 77.0, 93.9, 73.0, 81.5]
    claims:
      - text: Epi-FCR beats AGG on PACS with ResNet-18 (Table 4)
        beats: {epi_fcr: agg}
      - text: Epi-FCR beats every competitor on PACS with ResNet-18 (Table 4)
        beats: {epi_fcr: [dann, mldg, reptile]}
      - text: DANN and Reptile beat AGG with ResNet-18 (Table 4)
        beats: {dann: agg, reptile: agg}

  batch_norm:
    name: section 4.4
    <<: *resnet18
    by_column:
      agg_accumulated: {network: {batch_norm: accumulated}}
    columns:
      agg: [77.6, 73.9, 94.4, 70.3, 79.1]
      agg_accumulated: [~, ~, ~, ~, 75.7]
    claims:
      - text: Frozen batch norm beats accumulated statistics (section 4.4)
        beats: {agg: agg_accumulated}

  table5:
    name: Table 5
    <<: *alexnet
    columns:
      agg: [63.4, 66.1, 88.5, 56.6, 68.7]
      epi_f: [63.6, 69.9, 87.7, 60.0, 70.3]
      epi_fc: [63.7, 69.2, 88.3, 62.1, 70.8]
      epi_fcr: [64.7, 72.3, 86.1, 65.0, 72.0]
    claims:
      - text: Each episodic loss raises the accuracy (Table 5)
        beats: {epi_f: agg, epi_fc: epi_f, epi_fcr: epi_fc}
      - text: Episodic training improves routing through other domains' modules (Figure 5)
        measure: routing
        beats: {epi_fcr: agg}
      - text: Epi-FCR's minima are flatter than AGG's (Figure 6)
        measure: flatness
        beats: {epi_fcr: agg}

  table7:
    name: Table 7
    study: decathlon
    dataset: decathlon
    protocol: transfer
    sources: [cifar100, daimlerpedcls, gtsrb, omniglot, svhn]
    split: {use: official}
    network: {name: resnet18, weights: torchvision, image_size: 64}
    train: {steps: 100000, batch_per_domain: 32, optimizer: sgd, lr: 1e-3, lr_drops: [40000, 80000], momentum: 0.9, weight_decay: 1e-4}
    targets: [aircraft, dtd, vgg-flowers, ucf101]
    columns:
      pretrained: [12.7, 35.2, 48.1, 35.0, 32.8]
      agg/concat: [17.4, 37.7, 56.3, 43.3, 38.7]
      agg/mean: [14.6, 35.1, 52.0, 35.0, 34.2]
      dann/concat: [17.4, 37.9, 55.5, 44.5, 38.8]
      dann/mean: [15.0, 36.6, 52.2, 36.1, 35.0]
      mldg/concat: [17.4, 38.3, 54.0, 44.4, 38.5]
      mldg/mean: [14.2, 34.6, 53.2, 36.7, 34.7]
      reptile/concat: [17.9, 37.9, 53.7, 45.3, 38.7]
      reptile/mean: [16.0, 35.9, 50.5, 36.7, 34.8]
      epi_r/concat: [17.7, 40.2, 55.4, 45.7, 39.7]
      epi_r/mean: [13.9, 37.8, 53.0, 37.1, 35.5]
    scores:
      pretrained: 185
      agg/concat: 265
      agg/mean: 185
      dann/concat: 277
      dann/mean: 202
      mldg/concat: 279
      mldg/mean: 194
      reptile/concat: 284
      reptile/mean: 202
      epi_r/concat: 304
      epi_r/mean: 217
    note: The paper does not say which part of a target it scores, or how it chose the SVM's C.
    claims:
      - text: Epi-R beats ImageNet features on Visual Decathlon (Table 7)
        beats: {epi_r/concat: pretrained, epi_r/mean: pretrained}
      - text: Epi-R beats AGG, DANN, MLDG and Reptile on Visual Decathlon (Table 7)
        beats:
          epi_r/concat: [agg/concat, dann/concat, mldg/concat, reptile/concat]
          epi_r/mean: [agg/mean, dann/mean, mldg/mean, reptile/mean]
