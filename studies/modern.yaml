# docs/modern.md explains the recipes, and where they depart from their papers.
studies:
  modern:
    title: From 1995 to the MNIST records
    about: >-
      The LeNet article ends with remedies for LeNet-5, the net as it was published in 1998, and
      three record holders. Each remedy is tried alone and then stacked, at one setting that was
      fixed before the run. The base is the article's LeNet-5 at the rate of 0.01, which gives the
      article's results, with a tenth of the training images held out for early stopping. The three
      records saw less than one epoch's worth of images, where their papers train for hundreds. The
      experiments quick and deep are recipes of our own.
    data: {name: mnist}  # name a dataset of your own to run all this on it
    figures: [errors]
    field: [modern/mlp, modern/adam]
    headline: batchnorm
    claims:
      dropout:
        says: dropout improves LeNet-5
        checks: [{measure: accuracy, of: dropout, minus: lenet5, above: 0}]
      batchnorm:
        says: batch norm improves LeNet-5
        checks: [{measure: accuracy, of: batchnorm, minus: lenet5, above: 0}]
      augmentation:
        says: augmentation improves LeNet-5
        checks: [{measure: accuracy, of: augmentation, minus: lenet5, above: 0}]
      adam:
        says: Adam improves LeNet-5
        checks: [{measure: accuracy, of: adam, minus: lenet5, above: 0}]
      radam:
        says: RAdam improves LeNet-5
        checks: [{measure: accuracy, of: radam, minus: lenet5, above: 0}]
      relu:
        says: ReLU improves LeNet-5
        checks: [{measure: accuracy, of: relu, minus: lenet5, above: 0}]
      elu:
        says: ELU improves LeNet-5
        checks: [{measure: accuracy, of: elu, minus: lenet5, above: 0}]
      leaky-relu:
        says: Leaky ReLU improves LeNet-5
        checks: [{measure: accuracy, of: leaky-relu, minus: lenet5, above: 0}]
      max-pooling:
        says: max pooling improves LeNet-5
        checks: [{measure: accuracy, of: max-pooling, minus: lenet5, above: 0}]
      cosine-annealing:
        says: cosine annealing improves LeNet-5
        checks: [{measure: accuracy, of: cosine-annealing, minus: lenet5, above: 0}]
      time-based-decay:
        says: time-based decay improves LeNet-5
        checks: [{measure: accuracy, of: time-based-decay, minus: lenet5, above: 0}]
      weight-regularisation:
        says: weight regularisation improves LeNet-5
        checks: [{measure: accuracy, of: weight-regularisation, minus: lenet5, above: 0}]
      early-stopping:
        says: early stopping improves LeNet-5
        checks: [{measure: accuracy, of: early-stopping, minus: lenet5, above: 0}]
      ranking-1995:
        says: nearest neighbours and multilayer perceptrons lose to the SVM and to convolutional nets
        checks:
          - {measure: accuracy, of: "mlp:svm", minus: "mlp:neighbours", above: 0}
          - {measure: accuracy, of: "mlp:svm", minus: mlp, above: 0}
          - {measure: accuracy, of: adam, minus: "mlp:neighbours", above: 0}
          - {measure: accuracy, of: adam, minus: mlp, above: 0}
      lenet-1998:
        says: the original LeNet-5 errs on 0.95%, and on 0.8% with distortions
        only_on: mnist
        checks:
          - {measure: parameters, of: lenet1998, published: 60000, tolerance: 0}
          - {measure: accuracy, of: lenet1998, published: 0.9905, tolerance: 0.00475}
          - {measure: accuracy, of: lenet1998-distorted, published: 0.992, tolerance: 0.004}
      plain-cnn:
        says: Assiri's plain CNN errs on 0.17%
        only_on: mnist
        checks: [{measure: accuracy, of: plain-cnn, published: 0.9983, tolerance: 0.00085}]
      ensnet:
        says: EnsNet errs on 0.16%
        only_on: mnist
        checks: [{measure: accuracy, of: ensnet, published: 0.9984, tolerance: 0.0008}]
      capsules:
        says: the branching capsule net errs on 0.13%
        only_on: mnist
        checks: [{measure: accuracy, of: capsules, published: 0.9987, tolerance: 0.00065}]

inputs:
  modern/32px:
    study: modern
    preprocess: {size: 32, validation: 0.1}
  modern/20px:
    study: modern
    preprocess: {size: 20, validation: 0.1}
  modern/28px:
    study: modern
    preprocess: {size: 28, validation: 0.04}
  modern/28px-whole:
    study: modern
    preprocess: {size: 28, validation: 0}

experiments:
  modern/lenet5: &lenet5
    study: modern
    input: modern/32px
    augment: {policy: none}
    train: &recipe
      model: lenet5_conv
      bias_init: 0
      optimizer: sgd
      lr: 0.01
      batch_size: 32
      epochs: 15
      seeds: [0, 1, 2]
      watch: [validation]

  modern/dropout: &alone
    <<: *lenet5
    against: modern/lenet5
    forest: Each remedy alone, against plain LeNet-5
    train: &with-dropout {<<: *recipe, dropout: 0.2}
  modern/batchnorm:
    <<: *alone
    train: {<<: *recipe, batchnorm: true}
  modern/augmentation:
    <<: *alone
    augment: {policy: affine}
    train: *recipe
  modern/adam:
    <<: *alone
    train: {<<: *recipe, optimizer: adam, lr: 0.001}
  modern/radam:
    <<: *alone
    train: {<<: *recipe, optimizer: radam, lr: 0.001}
  modern/relu:
    <<: *alone
    train: {<<: *recipe, activation: relu}
  modern/elu:
    <<: *alone
    train: {<<: *recipe, activation: elu}
  modern/leaky-relu:
    <<: *alone
    train: {<<: *recipe, activation: leaky_relu}
  modern/max-pooling:
    <<: *alone
    train: {<<: *recipe, pooling: max}
  modern/cosine-annealing:
    <<: *alone
    train: {<<: *recipe, schedule: cosine}
  modern/time-based-decay:
    <<: *alone
    train: {<<: *recipe, schedule: time_based, decay: 0.1}
  modern/weight-regularisation:
    <<: *alone
    train: {<<: *recipe, weight_decay: 0.0001}
  modern/early-stopping:
    <<: *alone
    train: {<<: *recipe, patience: 3, watch: [validation, test]}

  # Stacked in the article's order, on top of dropout.
  modern/plus-batchnorm:
    <<: *lenet5
    against: modern/dropout
    forest: &stacked Stacked on dropout, each against the stack before it
    train: &with-batchnorm {<<: *with-dropout, batchnorm: true}
  modern/plus-augmentation: &augmented
    <<: *lenet5
    against: modern/plus-batchnorm
    forest: *stacked
    augment: {policy: affine}
    train: *with-batchnorm
  modern/plus-adam:
    <<: *augmented
    against: modern/plus-augmentation
    train: &with-adam {<<: *with-batchnorm, optimizer: adam, lr: 0.001}
  modern/plus-relu:
    <<: *augmented
    against: modern/plus-adam
    train: &with-relu {<<: *with-adam, activation: relu}
  modern/plus-max-pooling:
    <<: *augmented
    against: modern/plus-relu
    train: &with-max {<<: *with-relu, pooling: max}
  modern/plus-cosine-annealing:
    <<: *augmented
    against: modern/plus-max-pooling
    train: &with-cosine {<<: *with-max, schedule: cosine}
  modern/plus-weight-regularisation:
    <<: *augmented
    against: modern/plus-cosine-annealing
    train: &with-decay {<<: *with-cosine, weight_decay: 0.0001}
  modern/plus-early-stopping:
    <<: *augmented
    against: modern/plus-weight-regularisation
    train: {<<: *with-decay, patience: 3, watch: [validation, test]}

  # The 400-300-10 net of 1995, trained as modern/adam is.
  modern/mlp:
    <<: *lenet5
    input: modern/20px
    train: {<<: *recipe, model: mlp, optimizer: adam, lr: 0.001}

  # Adam replaces the paper's second-order method. As there, the learning rate falls fiftyfold.
  modern/lenet1998: &lenet1998
    study: modern
    input: modern/28px-whole
    augment: {policy: none}
    train:
      model: lenet1998
      loss: rbf_map
      lr: 0.001
      schedule: exponential
      decay: 0.186
      batch_size: 32
      epochs: 20
      seeds: [0, 1, 2]
      watch: []
  modern/lenet1998-distorted:
    <<: *lenet1998
    against: modern/lenet1998
    augment:
      policy: [{Distort: {shear: 0.14, scale: 0.1, shift: 0.07}}]

  # modern-full.yaml has the published recipes. These runs are too short for their rates.
  modern/plain-cnn: &record
    study: modern
    input: modern/28px
    scaled_down: true
    augment:
      policy: [{Distort: {rotation: 10, shear: 0.17, scale: 0.1, shift: 0.1}}]
    train:
      <<: &short {schedule: one_cycle, epochs: 4, patience: 4, seeds: [0], bias_init: 0}
      model: plain_cnn
      dropout: 0.8
      lr: 0.001
      batch_size: 128
      steps: 60
  modern/ensnet:
    <<: *record
    augment:
      policy: [{Distort: {rotation: 10, shear: 0.005, scale: 0.2, shift: 0.08}}]
    train: {<<: *short, model: ensnet_reduced, lr: 0.003, batch_size: 100, steps: 100}
  modern/capsules:
    <<: *record
    augment: {policy: [WithinMargins]}
    train:
      <<: *short
      model: capsules
      lr: 0.003
      moving_average: 0.999
      batch_size: 60
      steps: 120
      watch: [validation, test]

  # Our own, both tuned on a sixth of the training images that was held out.
  modern/quick:
    <<: *lenet1998
    train: &own
      model: digits_quick
      bias_init: 0
      label_smoothing: 0.1
      optimizer: adamw
      betas: [0.8, 0.95]
      lr: 0.01
      schedule: one_cycle
      batch_size: 256
      epochs: 1
      all_cores: true
      seeds: [0, 1, 2, 3, 4]
      watch: []
  modern/deep:
    <<: *lenet1998
    augment:
      policy: [{Distort: {rotation: 15, shear: 0.2, scale: 0.15, shift: 0.1}}]
    train:
      <<: *own
      model: digits_deep
      dropout: 0.2
      weight_decay: 0.05
      batch_size: 128
      epochs: 12
      all_cores: false
      seeds: [0, 1, 2, 3]
