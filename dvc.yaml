# The workbench: one experiment, set in params.yaml.
stages:
  links:  # DVC does not see the contents of a linked directory inside data/NAME
    cmd: python -m stages.links
    always_changed: true
    outs:
      - artifacts/links: {cache: false}

  download:
    cmd: python -m stages.download
    params: [data]
    deps:
      - data/${data.name}
      - artifacts/links
      - stages/download.py
      - stages/__init__.py
      - src/cnnlab/__init__.py
      - src/cnnlab/core
      - src/cnnlab/download
    outs: [artifacts/download]

  preprocess:
    cmd: python -m stages.preprocess
    params:
      - preprocess
      - &versions {pyproject.toml: [dependency-groups.numerics]}
    deps:
      - artifacts/download
      - stages/preprocess.py
      - stages/__init__.py
      - src/cnnlab/__init__.py
      - src/cnnlab/core
      - src/cnnlab/plots
      - src/cnnlab/download
      - src/cnnlab/preprocess
    outs: [artifacts/preprocess, artifacts/preprocess.png, artifacts/audit]

  augment:
    cmd: python -m stages.augment
    params: [augment, *versions]
    deps:
      - artifacts/preprocess
      - stages/augment.py
      - stages/__init__.py
      - src/cnnlab/__init__.py
      - src/cnnlab/core
      - src/cnnlab/plots
      - src/cnnlab/preprocess
      - src/cnnlab/models
      - src/cnnlab/augment
    outs: [artifacts/augment, artifacts/augment.png]

  train:
    cmd: python -m stages.train
    params: [train, *versions]
    deps:
      - artifacts/preprocess
      - artifacts/augment
      - models
      - stages/train.py
      - stages/__init__.py
      - src/cnnlab/__init__.py
      - src/cnnlab/core
      - src/cnnlab/preprocess
      - src/cnnlab/models
      - src/cnnlab/augment
      - src/cnnlab/train
    outs: [artifacts/train]

  evaluate:
    cmd: python -m stages.evaluate
    params: [data, preprocess, augment, train, *versions]  # the outcome records them all
    deps:
      - artifacts/preprocess
      - artifacts/train
      - models
      - stages/evaluate.py
      - stages/__init__.py
      - src/cnnlab/__init__.py
      - src/cnnlab/core
      - src/cnnlab/stats
      - src/cnnlab/plots
      - src/cnnlab/preprocess
      - src/cnnlab/models
      - src/cnnlab/train
      - src/cnnlab/results
      - src/cnnlab/metrics
      - src/cnnlab/evaluate
    outs: [artifacts/evaluate]
    metrics:
      - metrics/evaluate.json: {cache: false}
    plots:
      - metrics/curves.csv: {cache: false, x: epoch, y: accuracy, title: Held-out accuracy}

  compare:
    cmd: python -m stages.compare
    deps:
      - artifacts/audit
      - artifacts/preprocess.png
      - artifacts/augment.png
      - artifacts/evaluate
      - metrics/evaluate.json
      - metrics/baseline.json
      - stages/compare.py
      - stages/__init__.py
      - src/cnnlab
    outs:
      # `persist` keeps DVC from restoring this stage, which must print its result and log to MLflow.
      - artifacts/report: {cache: false, persist: true}
      - metrics/outcome.json: {cache: false}
    metrics:
      - metrics/compare.json: {cache: false}

plots:
  - loss:
      title: Held-out loss
      x: epoch
      y: {metrics/curves.csv: loss}
  # With `y`, DVC does not look the path up in the listing of artifacts/evaluate. A clone's cache
  # lacks that listing, so `dvc exp run` with an earlier stage as its target would fail.
  - artifacts/evaluate/confusion.png:
      y: {artifacts/evaluate/confusion.png: image}
