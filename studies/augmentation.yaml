# docs/studies.md explains this format, and docs/reproducing.md where the tolerances come from.
studies:
  augmentation:
    title: Overfitting and augmentation on cats and dogs
    about: >-
      Reproduces a Persian article on augmentation against overfitting. Its two arms, plain and
      augmented, run as published at 224 px, and differ in batch size too. The experiments named
      small and rare are ours. They use the same net at 48 px, with batch norm, since at that size
      some seeds hardly learn without it; rare keeps a tenth of the training dogs. The last two go
      past the article. The pretrained one starts from ImageNet, which holds cats and dogs. As in
      the article, the curves follow the test set; nothing is selected on it.
    data: {name: cats-dogs}
    figures: [confusion]
    headline: gap
    claims:
      parameters:
        says: the net has about 1.5 million parameters
        checks:
          - {measure: parameters, of: plain, published: 1548674, tolerance: 0}
      plain-train:
        says: without augmentation, training accuracy reaches 97 to 100%
        checks:
          - {measure: running_accuracy, of: plain, published: 0.97, above: 0.97}
      plain-test:
        says: without it, test accuracy stalls at about 68%
        checks:
          - {measure: accuracy, of: plain, published: 0.68, tolerance: 0.01}
      train:
        says: with it, training accuracy is 69%
        checks:
          - {measure: running_accuracy, of: augmented, published: 0.69, tolerance: 0.01}
      test:
        says: with it, test accuracy is 66% (65 to 70%)
        checks:
          - {measure: accuracy, of: augmented, published: 0.66, above: 0.65}
          - {measure: accuracy, of: augmented, published: 0.66, below: 0.70}
      gap:
        says: augmentation removes most of the gap between the two (29 points or more without it)
        checks:
          - {measure: overfit, of: augmented, minus: plain, below: 0}
          - {measure: overfit, of: augmented, below: 0.145}
      class-bias:
        says: it lessens the lean toward one class
        checks:
          - {measure: recall_spread, of: augmented, minus: plain, below: 0}
      balance:
        says: topping up a rare class with augmented copies helps that class (tried at 48 px)
        checks:
          - {measure: recall, label: dogs, of: rare-copies, minus: rare, above: 0}
        beside: {rare-copies: rare-weights}
      hope:
        says: more epochs, regularisation or a better architecture could give 95 to 100%
        checks:
          - {measure: accuracy, of: scratch, published: 0.95, above: 0.95}
        beside: {scratch: pretrained}

inputs:
  augmentation/224px:
    study: augmentation
    preprocess: &keras {size: 224, resize: nearest, scaling: divide_255, validation: 0}
  augmentation/48px:
    study: augmentation
    preprocess: &small {<<: *keras, size: 48, resize: smooth}
  augmentation/48px-rare:
    study: augmentation
    preprocess: {<<: *small, keep: {dogs: 0.1}}
  augmentation/96px:
    study: augmentation
    preprocess: {size: 96}
  augmentation/224px-smooth:
    study: augmentation
    preprocess: {size: 224}

experiments:
  augmentation/plain: &plain
    study: augmentation
    input: augmentation/224px
    augment: {policy: none}
    train: &recipe
      model: convnet
      bias_init: 0
      loss: cross_entropy
      optimizer: adam
      lr: 0.001
      epsilon: 1e-7
      batch_size: 32
      epochs: 10
      seeds: [0, 1, 2]
      watch: [test]
  augmentation/augmented:
    <<: *plain
    against: augmentation/plain
    augment: &article
      policy: [{KerasAffine: {rotation: 45, shift: 0.15, zoom: 0.5}}, HorizontalFlip]
    train: {<<: *recipe, batch_size: 100}

  # Each transform alone, and then all of the article's, at one batch size.
  augmentation/small: &smaller
    <<: *plain
    input: augmentation/48px
    train: &normed {<<: *recipe, batchnorm: true}
  augmentation/small-flip: &alone
    <<: *smaller
    against: augmentation/small
    augment: {policy: flip}
  augmentation/small-rotation:
    <<: *alone
    augment: {policy: [{KerasAffine: {rotation: 45}}]}
  augmentation/small-zoom:
    <<: *alone
    augment: {policy: [{KerasAffine: {zoom: 0.5}}]}
  augmentation/small-shift:
    <<: *alone
    augment: {policy: [{KerasAffine: {shift: 0.15}}]}
  augmentation/small-crop:
    <<: *alone
    augment: {policy: crop}
  augmentation/small-noise:
    <<: *alone
    augment: {policy: noise}
  augmentation/small-augmented:
    <<: *alone
    augment: *article
  augmentation/small-augmented-100:
    <<: *smaller
    against: augmentation/small-augmented
    augment: *article
    train: {<<: *normed, batch_size: 100}

  augmentation/rare: &rare
    <<: *smaller
    input: augmentation/48px-rare
  augmentation/rare-copies:
    <<: *rare
    against: augmentation/rare
    augment: {<<: *article, balance: copies}
  augmentation/rare-weights:
    <<: *rare
    against: augmentation/rare
    augment: {policy: none, balance: weights}

  augmentation/scratch:
    study: augmentation
    input: augmentation/96px
    against: augmentation/plain
    augment: {policy: photos}
    train:
      model: resnet
      optimizer: adamw
      weight_decay: 0.05
      lr: 0.004
      schedule: one_cycle
      epochs: 40
      seeds: [0]
      watch: [validation, test]
  augmentation/pretrained:
    study: augmentation
    input: augmentation/224px-smooth
    against: augmentation/plain
    augment: {policy: none}
    train: {model: timm/resnet50.a1_in1k, seeds: [0, 1, 2], watch: [validation, test]}
