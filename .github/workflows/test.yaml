name: Test

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: |
          rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt
          rustup default 1.95
      - run: make test CLUSTER=kind
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs
          include-hidden-files: true
          path: |
            .cache/e2e
            .cache/failed-cluster-logs
