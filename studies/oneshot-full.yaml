# The Siamese paper's recipes at full size, for a GPU. To run them, add this file under `vars` in
# dvc.yaml. The rates, momentum and l2 are ours, since the paper gives only their ranges.
studies:
  oneshot-full:
    title: Koch's Siamese network at full size
    data: {name: omniglot}
    figures: [ways, roc]
    claims:
      verification:
        says: pair accuracy is 90.6 to 93.4%, and rises with the number of pairs
        checks:
          - {measure: verification, of: 30k, published: 0.9061, tolerance: 0.01}
          - {measure: verification, of: 90k, published: 0.9154, tolerance: 0.01}
          - {measure: verification, of: 150k, published: 0.9163, tolerance: 0.01}
          - {measure: verification, of: 30k-distorted, published: 0.9190, tolerance: 0.01}
          - {measure: verification, of: 90k-distorted, published: 0.9315, tolerance: 0.01}
          - {measure: verification, of: 150k-distorted, published: 0.9342, tolerance: 0.01}
          - {measure: verification, of: 150k, minus: 30k, above: 0}
      distortions:
        says: distortions raise it
        checks:
          - {measure: verification, of: 30k-distorted, minus: 30k, above: 0}
          - {measure: verification, of: 90k-distorted, minus: 90k, above: 0}
          - {measure: verification, of: 150k-distorted, minus: 150k, above: 0}
      accuracy:
        says: 92.0% on 20-way, within-alphabet, one-shot trials
        checks:
          - {measure: accuracy, of: 150k-distorted, published: 0.92, tolerance: 0.01}
      baselines:
        says: a Siamese net without convolutions scores 58.3%
        checks:
          - {measure: accuracy, of: dense, published: 0.583, tolerance: 0.01}
      mnist-transfer:
        says: 70.3% on 10-way MNIST with no retraining
        checks:
          - {measure: transfer, of: reduced, published: 0.703, tolerance: 0.01}

inputs:
  oneshot-full/105px:
    study: oneshot-full
    preprocess: &paper
      size: 105
      scaling: invert
      split_by: identity
      only: {train: '_(09|1.|20)\.png', validation: '_0[5-8]\.png'}  # 12 drawers, and 4 others
  oneshot-full/35px:
    study: oneshot-full
    preprocess: {<<: *paper, size: 35}

experiments:
  oneshot-full/30k: &plain
    study: oneshot-full
    input: oneshot-full/105px
    augment: {policy: none}
    train: &30k
      model: koch
      loss: pair_cross_entropy
      pairs: 30000
      optimizer: sgd
      momentum: 0.9
      schedule: koch
      layers:
        conv1: {lr: 0.03, l2: 0.0001}
        conv2: &inner {lr: 0.002, l2: 0.0001}
        conv3: *inner
        conv4: *inner
        dense: {lr: 0.03, l2: 0.002}
        output: {lr: 0.03, l2: 0.0001}
      batch_size: 128
      epochs: 200
      patience: 20
      precision: tf32
      seeds: [0, 1, 2]
  oneshot-full/90k:
    <<: *plain
    train: &90k {<<: *30k, pairs: 90000}
  oneshot-full/150k:
    <<: *plain
    train: &150k {<<: *30k, pairs: 150000}
  oneshot-full/30k-distorted: &distorted
    <<: *plain
    augment: {policy: koch, copies: 8}
  oneshot-full/90k-distorted:
    <<: *distorted
    train: *90k
  oneshot-full/150k-distorted:
    <<: *distorted
    train: *150k

  oneshot-full/reduced: &small
    <<: *distorted
    input: oneshot-full/35px
    train: &reduced
      <<: *150k
      model: koch_reduced
      momentum: 0.95
      layers:
        conv1: &first {lr: 0.1, l2: 0.0001}
        conv2: {lr: 0.01, l2: 0.0001}
        conv3: {lr: 0.01, l2: 0.0001}
        dense: {lr: 0.1, l2: 0.0003}
        output: &head {lr: 0.03, l2: 0.0001}
  oneshot-full/dense:
    <<: *small
    train:
      <<: *reduced
      model: koch_dense
      layers: {hidden: *first, dense: {lr: 0.1, l2: 0.001}, output: *head}
