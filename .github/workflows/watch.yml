name: Watch vLLM releases

on:
  schedule:
    - cron: "41 6 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: watch

jobs:
  watch:
    runs-on: ubuntu-latest
    timeout-minutes: 240
    permissions:
      contents: read
      issues: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install --quiet .
      # It holds the verdicts so far. If it is lost, the releases are only compared again.
      - id: verdicts
        uses: actions/cache/restore@v5
        with:
          path: watched
          key: watched-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: watched-
      - id: watch
        run: exec enginegate watch matrix.yaml --out watched
      - id: notify
        if: always()
        run: 'enginegate notify watched/issue.md --title "enginegate: a new vLLM release"'
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - if: always() && steps.notify.outcome == 'success'
        uses: actions/cache/save@v5
        with:
          path: watched
          key: ${{ steps.verdicts.outputs.cache-primary-key }}
      - if: always() && hashFiles('watched/issue.md') != ''
        uses: actions/upload-artifact@v7
        with:
          name: reports
          path: watched/*/report.html
