# The workbench's experiment. Try a change with: dvc exp run -S train.batchnorm=true
# docs/parameters.md lists every value.
data:
  name: mnist5k           # in data/: mnist5k, mnist, cats-dogs, omniglot, or your own

preprocess:
  size: 32                # image width and height
  fit: stretch            # stretch, crop, pad, ink
  resize: smooth          # smooth, bilinear, antialiased, nearest
  scaling: divide_255     # divide_255, minmax, zscore, invert
  split_by: image         # identity, for one-shot recognition: see docs/oneshot.md
  validation: 0.1         # fraction of the training images to hold out
  test: 0.2               # fraction for testing, if the dataset has no test split
  folds: 1                # 2 or more for cross-validation, which tests every image
  split_seed: 0
  copies: near            # duplicates to keep in one split: near, exact, ignore
  keep: {}                # to subsample a class: {dogs: 0.1}
  only: {}                # to use only some paths: {train: "2019/"}

augment:
  policy: none            # none, photos, affine, flip, ..., or a list of albumentations transforms
  balance: none           # none, copies, weights
  copies: 0               # for pairs: the number of fixed augmented copies of each

train:
  model: lenet5           # lenet5, mlp, convnet, resnet, ..., timm/NAME, or models/NAME.py
  pretrained: true        # for a timm model: start from its published weights
  frozen: true            # for a timm model: train only the head
  activation: default     # the model's own, or tanh, relu, leaky_relu, elu
  pooling: default        # the model's own, or average, max
  dropout: 0.0            # before the head
  batchnorm: false
  bias_init: 0.01
  loss: cross_entropy     # or for one-shot: prototypical, triplet, pair_cross_entropy, ...
  label_smoothing: 0.0
  pairs: 30000            # for pair_cross_entropy
  turns: false            # for a metric loss: rotated and flipped images are new identities
  optimizer: adam         # sgd, adam, adamw, radam
  lr: 0.001
  momentum: 0.0           # for sgd
  betas: [0.9, 0.999]     # for adam, adamw and radam
  layers: {}              # per-block lr, momentum and l2
  schedule: constant      # constant, cosine, cosine_restarts, time_based, exponential, one_cycle, koch
  decay: 0.1              # for time_based and exponential
  period: 5               # for cosine_restarts, in epochs
  weight_decay: 0.0
  epsilon: 1.0e-08
  moving_average: 0.0     # such as 0.99: score and keep a moving average of the weights
  batch_size: 64
  epochs: 10
  steps: 0                # batches per epoch, if fewer than all
  patience: 0             # early stopping: epochs to wait after the best validation accuracy
  precision: float32      # tf32 and bfloat16 are faster where the hardware has them
  all_cores: false        # true trains even a small network on all cores, one seed at a time
  fast_path: true         # false disables compilation, convolution rewrites and CUDA graphs
  seeds: [0, 1, 2, 3]     # one model each; more seeds give a narrower confidence interval
  watch: [validation]     # splits to score after each epoch: train, validation, test
  trials: 320             # for one-shot: how many trials score a watched split
