# The same six commands, over the experiments of every study listed here.
vars:
  - lenet.yaml
  - batchnorm.yaml
  - augmentation.yaml
  - oneshot.yaml
  - modern.yaml

stages:
  code:  # a digest for each stage, in place of a list of files for each experiment
    wdir: ..
    cmd: python -m stages.code
    params:
      - pyproject.toml: [dependency-groups.numerics]
    deps: [src/cnnlab, stages, artifacts/links]
    outs:
      - artifacts/code: {cache: false}

  download:
    foreach: ${studies}
    do:
      wdir: ..
      cmd: python -m stages.download ${key}
      deps:
        - data/${item.data.name}
        - artifacts/code/download
      outs:
        - artifacts/studies/download/${key}

  preprocess:
    foreach: ${inputs}
    do:
      wdir: ..
      cmd: python -m stages.preprocess ${key}
      params:
        - studies/${item.study}.yaml: ["inputs.${key}.preprocess"]
      deps:
        - artifacts/studies/download/${item.study}
        - artifacts/code/preprocess
      outs:
        - artifacts/studies/preprocess/${key}
        - artifacts/studies/preprocess/${key}.png
        - artifacts/studies/audit/${key}

  augment:
    foreach: ${experiments}
    do:
      wdir: ..
      cmd: python -m stages.augment ${key}
      params:
        - studies/${item.study}.yaml: ["experiments.${key}.augment"]
      deps:
        - artifacts/studies/preprocess/${item.input}
        - artifacts/code/augment
      outs:
        - artifacts/studies/augment/${key}
        - artifacts/studies/augment/${key}.png

  train:
    foreach: ${experiments}
    do:
      wdir: ..
      cmd: python -m stages.train ${key}
      params:
        - studies/${item.study}.yaml: ["experiments.${key}.train"]
      deps:
        - artifacts/studies/preprocess/${item.input}
        - artifacts/studies/augment/${key}
        - models
        - artifacts/code/train
      outs:
        - artifacts/studies/train/${key}

  evaluate:
    foreach: ${experiments}
    do:
      wdir: ..
      cmd: python -m stages.evaluate ${key}
      params:
        - studies/${item.study}.yaml:
            - inputs.${item.input}.preprocess
            - experiments.${key}.augment
            - experiments.${key}.train
      deps:
        - artifacts/studies/preprocess/${item.input}
        - artifacts/studies/train/${key}
        - models
        - artifacts/code/evaluate
      outs:  # not `metrics`, which would crowd the workbench's out of `dvc exp show`
        - artifacts/studies/evaluate/${key}
        - metrics/studies/${key}.json: {cache: false}

  compare:
    foreach: ${studies}
    do:
      wdir: ..
      cmd: python -m stages.compare ${key}
      deps:
        - studies/${key}.yaml
        - artifacts/studies/preprocess/${key}
        - artifacts/studies/audit/${key}
        - artifacts/studies/augment/${key}
        - artifacts/studies/train/${key}
        - artifacts/studies/evaluate/${key}
        - metrics/studies/${key}
        - artifacts/code/compare
      outs:  # the reports, metrics/claims.json and metrics/runs quote timings, so they are not listed
        - metrics/reports/${key}: {cache: false}
        - metrics/outcomes/${key}: {cache: false}
        - artifacts/studies/compare/${key}: {cache: false, persist: true}
