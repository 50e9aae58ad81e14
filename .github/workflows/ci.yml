name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions: {}

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04 # later images have no conda, from which .ci/run takes actionlint
    timeout-minutes: 45
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: bash .ci/run
        env:
          # A hosted runner has no ../shared, so the tests that read it skip.
          ENGINEGATE_TESTS_NEED_EVERYTHING: ""
