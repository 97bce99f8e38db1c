# docs/studies.md explains this format, and docs/reproducing.md where the tolerances come from.
studies:
  lenet:
    title: A fully connected net against LeNet-5
    about: >-
      Reproduces "Comparison of a fully connected network and the LeNet 5 convolutional network"
      (in Russian, on Beeline Kazakhstan's blog), which repeats a comparison of LeCun et al. 1995.
      The verdicts are on the recipe as printed, where LeNet-5 learns at a rate of 0.001. The
      variant lenet5-tenfold-rate uses 0.01, the other net's rate. The article timed a GPU, and
      these timings are of a CPU. As in the article, the curves follow the test set; nothing is
      selected on it.
    data: {name: mnist}
    figures: [histograms, confusion, errors]
    headline: gap
    claims:
      parameters:
        says: the nets have 123,310 and 61,706 parameters
        checks:
          - {measure: parameters, of: mlp, published: 123310, tolerance: 0}
          - {measure: parameters, of: lenet5, published: 61706, tolerance: 0}
      gap:
        says: LeNet-5 ends about 5 points more accurate
        checks:
          - {measure: accuracy, of: lenet5, minus: mlp, published: 0.05, tolerance: 0.01}
        beside: &other-rate {lenet5: lenet5-tenfold-rate}
      first-epoch:
        says: LeNet-5 has 91.5% after one epoch
        checks:
          - {measure: accuracy, of: lenet5, epoch: 1, published: 0.915, tolerance: 0.01}
        beside: *other-rate
      mlp-catch-up:
        says: the fully connected net needs 16 epochs to reach that
        checks:
          - {measure: epochs_to_reach, of: mlp, level: 0.915, published: 16, tolerance: 4}
      train-time:
        says: LeNet-5 trains faster (by 440 s on the article's GPU)
        checks:
          - {measure: train_seconds, of: lenet5, minus: mlp, published: -440, below: 0}
      latency:
        says: LeNet-5 answers one image sooner (by 2 ms on the article's GPU)
        checks:
          - {measure: latency_ms, of: lenet5, minus: mlp, published: -2, below: 0}
      no-overfit:
        says: neither net overfits, as running training accuracy stays below test accuracy
        checks:
          - {measure: test_lead, of: mlp, above: 0}
          - {measure: test_lead, of: lenet5, above: 0}
        beside: *other-rate
      mlp-improves:
        says: the fully connected net would gain from cross-entropy, Adam or RAdam
        checks:
          - {measure: accuracy, of: mlp-cross-entropy, minus: mlp, above: 0}
          - {measure: accuracy, of: mlp-adam, minus: mlp, above: 0}
          - {measure: accuracy, of: mlp-radam, minus: mlp, above: 0}

inputs:
  lenet/20px:
    study: lenet
    preprocess: &preprocess {size: 20, resize: bilinear, scaling: divide_255, validation: 0}
  lenet/32px:
    study: lenet
    preprocess: {<<: *preprocess, size: 32}

experiments:
  lenet/mlp: &mlp
    study: lenet
    input: lenet/20px
    augment: {policy: none}
    train: &mlp-recipe
      model: mlp
      batchnorm: false
      bias_init: 0
      loss: sigmoid_mse
      optimizer: sgd
      lr: 0.01
      batch_size: 8
      epochs: 40
      seeds: [0, 1, 2, 3, 4]
      watch: [test]
  lenet/lenet5: &lenet5
    <<: *mlp
    input: lenet/32px
    train: &lenet5-recipe
      <<: *mlp-recipe
      model: lenet5_conv
      loss: cross_entropy
      lr: 0.001
      batch_size: 32
      epochs: 15
  lenet/lenet5-tenfold-rate:
    <<: *lenet5
    train: {<<: *lenet5-recipe, lr: 0.01}
  lenet/mlp-cross-entropy:
    <<: *mlp
    train: {<<: *mlp-recipe, loss: cross_entropy}
  # The article names no learning rate for these two, so they take the optimizers' default.
  lenet/mlp-adam:
    <<: *mlp
    train: {<<: *mlp-recipe, optimizer: adam, lr: 0.001}
  lenet/mlp-radam:
    <<: *mlp
    train: {<<: *mlp-recipe, optimizer: radam, lr: 0.001}
