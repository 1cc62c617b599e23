# Published figures, copied from the paper's results. None of this is our result.
title: TableShift
source: Gardner et al. 2023
short: TableShift

contents:
  - name: Readmission
    title: Hospital stays of patients with diabetes
    table: readmission
    layout: methods_in_rows
    corner: Method
    studies: readmission
recipes:
  readmission: {needs: "UCI's Diabetes 130-US hospitals", runs: 9, steps: 1500, time: "A run takes under 10 seconds."}
names: {erm: MLP, boosting: boosting, emergency_room: Emergency room}

tables:
  readmission:
    name: the results for hospital readmission
    study: readmission
    dataset: readmission
    protocol: fixed
    sources: [other_sources]
    split: {use: official}
    note: >-
      Each quoted figure is the best of a large search on the sources, and ours are not searched.
      Their boosting is XGBoost, and their CatBoost scores 61.8.
    targets: [emergency_room]
    columns:
      erm: [61.2, 61.2]
      boosting: [60.5, 60.5]
