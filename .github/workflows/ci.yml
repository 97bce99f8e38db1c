name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: .ci/run
      - name: Show the change in metrics
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          source .venv/bin/activate
          {
            echo "## Committed metrics, against the base"
            dvc metrics diff --md --all --targets metrics/evaluate.json metrics/compare.json -- "$BASE"
            echo "## Studies"
            dvc metrics diff --md --recursive --targets metrics/studies metrics/claims.json -- "$BASE"
          } >> "$GITHUB_STEP_SUMMARY"
