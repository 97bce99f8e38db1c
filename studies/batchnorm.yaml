# docs/studies.md explains this format, and docs/reproducing.md where the tolerances come from.
studies:
  batchnorm:
    title: Batch normalisation in LeNet-5
    about: >-
      Reproduces a Persian tutorial on batch normalisation in convolutional networks. Its code
      feeds a softmax into a loss that applies softmax again. The verdicts are on that recipe, as
      printed; the variants named corrected apply softmax once. As in the article, the curves
      follow the test set; nothing is selected on it.
    data: {name: mnist}
    figures: [histograms, confusion, errors]
    headline: final
    claims:
      plain-first-epoch:
        says: without batch norm, about 93% after one epoch
        checks:
          - {measure: accuracy, of: plain, epoch: 1, published: 0.93, tolerance: 0.01}
        beside: &corrected {plain: plain-corrected, batchnorm: batchnorm-corrected}
      plain-final:
        says: without it, above 98% after ten
        checks:
          - {measure: accuracy, of: plain, published: 0.98, above: 0.98}
        beside: *corrected
      first-epoch:
        says: with it, above 95% after one epoch
        checks:
          - {measure: accuracy, of: batchnorm, epoch: 1, published: 0.95, above: 0.95}
        beside: *corrected
      first-epoch-gain:
        says: that is about 3 points more
        checks:
          - {measure: accuracy, of: batchnorm, minus: plain, epoch: 1, published: 0.03, tolerance: 0.01}
        beside: *corrected
      final:
        says: with it, about 98.5% after ten
        checks:
          - {measure: accuracy, of: batchnorm, published: 0.985, tolerance: 0.0075}
        beside: *corrected
      final-gain:
        says: that is about 0.5 points more
        checks:
          - {measure: accuracy, of: batchnorm, minus: plain, published: 0.005, tolerance: 0.0025}
        beside: *corrected
      faster-loss:
        says: training and test loss fall sooner with it
        checks:
          - {measure: loss, of: batchnorm, minus: plain, split: train, epoch: 1, below: 0}
          - {measure: loss, of: batchnorm, minus: plain, split: test, epoch: 1, below: 0}
        beside: *corrected
      feature-range:
        says: it keeps feature-map values in a steady range as training goes on
        checks:
          - {measure: feature_drift, of: batchnorm, below: 0.25}
          - {measure: feature_drift, of: batchnorm, minus: plain, below: 0}
        beside: *corrected

inputs:
  batchnorm/32px:
    study: batchnorm
    preprocess: {size: 32, resize: antialiased, scaling: divide_255, validation: 0}

experiments:
  batchnorm/plain: &plain
    study: batchnorm
    input: batchnorm/32px
    augment: {policy: none}
    train: &recipe
      model: lenet5
      batchnorm: false
      bias_init: 0.01
      loss: double_softmax
      optimizer: adam
      lr: 0.001
      batch_size: 64
      epochs: 10
      seeds: [0, 1, 2, 3, 4]
      watch: [train, test]
  batchnorm/batchnorm:
    <<: *plain
    train: {<<: *recipe, batchnorm: true}
  batchnorm/plain-corrected:
    <<: *plain
    train: {<<: *recipe, loss: cross_entropy}
  batchnorm/batchnorm-corrected:
    <<: *plain
    train: {<<: *recipe, batchnorm: true, loss: cross_entropy}
