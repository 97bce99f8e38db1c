# docs/oneshot.md explains the protocol, and what the paper left for us to choose.
studies:
  oneshot:
    title: Siamese networks and one-shot recognition on Omniglot
    about: >-
      Reproduces a Persian review of Koch, Zemel and Salakhutdinov 2015. Test accuracy is that on
      the 20 official runs: 400 trials, each of 20 characters from one of ten unseen alphabets. The
      paper's recipes would take days on two cores, so they are scaled down: koch sees 9,600 pairs,
      and the nets at 35 px about half a million each. The other experiments are ours. Five train
      one net on equally many images with each loss. Two fine-tune ResNet-18 for a single epoch,
      a budget that favours pretraining. The settings of best were chosen on the ten validation
      alphabets.
    data: {name: omniglot}
    figures: [ways, roc]
    headline: metric-loss
    claims:
      verification:
        says: pair accuracy is 90.6 to 93.4%, and rises with the number of pairs
        checks:
          - {measure: verification, of: 30k, published: 0.9061, tolerance: 0.01}
          - {measure: verification, of: 90k, published: 0.9154, tolerance: 0.01}
          - {measure: verification, of: 150k, published: 0.9163, tolerance: 0.01}
          - {measure: verification, of: 150k, minus: 30k, above: 0}
      distortions:
        says: distortions raise it
        checks:
          - {measure: verification, of: 30k-distorted, minus: 30k, published: 0.0129, above: 0}
      accuracy:
        says: 92.0% on 20-way, within-alphabet, one-shot trials
        checks:
          - {measure: accuracy, of: koch, published: 0.92, tolerance: 0.01}
      baselines:
        says: the nearest neighbour scores 21.7%, and a Siamese net without convolutions 58.3%
        checks:
          - {measure: accuracy, of: "koch:pixels", published: 0.217, tolerance: 0.01}
          - {measure: accuracy, of: dense, published: 0.583, tolerance: 0.01}
      hausdorff:
        says: Modified Hausdorff has 38.8% error, which is 155 of 400
        checks:
          - {measure: mistakes, of: "koch:hausdorff", published: 155, tolerance: 0}
      mnist-transfer:
        says: 70.3% on 10-way MNIST with no retraining, and 26.5% for the nearest neighbour
        checks:
          - {measure: transfer, of: 30k-distorted, published: 0.703, tolerance: 0.01}
          - {measure: transfer, of: "30k-distorted:pixels", published: 0.265, tolerance: 0.01}
        beside: {30k-distorted: best}
      few-data:
        says: with one example a class, it beats an ordinary classifier trained on those examples
        checks:
          - {measure: accuracy, of: pair-loss, minus: "pair-loss:classifier", above: 0}
      metric-loss:
        says: a metric-learning loss does better than pair cross-entropy
        checks:
          - {measure: sampled, of: prototypical, minus: pair-loss, above: 0}
        beside: {prototypical: triplet}
      transfer:
        says: pretrained weights do better than training from scratch
        checks:
          - {measure: sampled, of: pretrained, minus: scratch, above: 0}

inputs:
  oneshot/105px:
    study: oneshot
    preprocess: &paper
      size: 105
      scaling: invert
      split_by: identity
      only: {train: '_(09|1.|20)\.png', validation: '_0[5-8]\.png'}  # 12 drawers, and 4 others
  oneshot/35px:
    study: oneshot
    preprocess: {<<: *paper, size: 35}
  oneshot/32px:
    study: oneshot
    preprocess: &centred {size: 32, fit: ink, scaling: invert, split_by: identity}
  oneshot/48px:
    study: oneshot
    preprocess: {<<: *centred, size: 48}

experiments:
  oneshot/koch:
    study: oneshot
    input: oneshot/105px
    scaled_down: true
    augment: {policy: koch}
    train: &siamese
      model: koch
      loss: pair_cross_entropy
      pairs: 3200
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
      epochs: 3
      patience: 20
      seeds: [0]

  oneshot/30k: &reduced
    study: oneshot
    input: oneshot/35px
    scaled_down: true
    augment: {policy: none}
    train: &small
      model: koch_reduced
      loss: pair_cross_entropy
      pairs: 30000
      optimizer: sgd
      momentum: 0.95
      schedule: koch
      layers:
        conv1: &first {lr: 0.1, l2: 0.0001}
        conv2: {lr: 0.01, l2: 0.0001}
        conv3: {lr: 0.01, l2: 0.0001}
        dense: {lr: 0.1, l2: 0.0003}
        output: &head {lr: 0.03, l2: 0.0001}
      batch_size: 128
      epochs: 15
      patience: 20
      seeds: [0, 1, 2]
  oneshot/90k: &more
    <<: *reduced
    against: oneshot/30k
    train: {<<: *small, pairs: 90000, epochs: 5}
  oneshot/150k:
    <<: *more
    train: {<<: *small, pairs: 150000, epochs: 3}
  oneshot/30k-distorted:
    <<: *more
    augment: {policy: koch, copies: 8}
    train: {<<: *small, epochs: 2}
  oneshot/dense:
    <<: *more
    train:
      <<: *small
      model: koch_dense
      layers: {hidden: *first, dense: {lr: 0.1, l2: 0.001}, output: *head}

  oneshot/pair-loss: &losses
    study: oneshot
    input: oneshot/32px
    augment: {policy: strokes}
    train:
      <<: &short
        model: conv6
        optimizer: adamw
        lr: 0.004
        weight_decay: 0.05
        schedule: one_cycle
        batch_size: 128
        epochs: 5
        seeds: [0, 1, 2]
      loss: pair_cross_entropy
      pairs: 48200  # as many images as in five epochs, and no pair twice
      batch_size: 64
      epochs: 1
  oneshot/contrastive: &metric
    <<: *losses
    against: oneshot/pair-loss
    train: {<<: *short, loss: contrastive}
  oneshot/triplet:
    <<: *metric
    train: {<<: *short, loss: triplet}
  oneshot/prototypical:
    <<: *metric
    train: {<<: *short, loss: prototypical}
  oneshot/cosine-margin:
    <<: *metric
    train: {<<: *short, loss: cosine_margin}

  oneshot/scratch: &resnet
    <<: *losses
    input: oneshot/48px
    train: &tuned
      <<: *short
      model: timm/resnet18.a1_in1k
      pretrained: false
      frozen: false
      loss: prototypical
      lr: 0.002
      epochs: 1
  oneshot/pretrained:
    <<: *resnet
    against: oneshot/scratch
    train: {<<: *tuned, pretrained: true}

  oneshot/best:
    <<: *resnet
    against: oneshot/cosine-margin
    train: {<<: *short, loss: cosine_margin, turns: true, lr: 0.008, weight_decay: 0.1, epochs: 36}
