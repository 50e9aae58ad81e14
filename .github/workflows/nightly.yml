# docs/ci.md says how to set up the runners and the gh-pages branch.
name: Nightly

# Never add a pull request's event here: a fork's code must not reach the GPU runners.
on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: nightly

env:
  PROFILE: gpu
  SHARDS: 3

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install --quiet .
      - id: plan
        run: enginegate plan --profile "$PROFILE" --shards "$SHARDS"

  shard:
    name: shard ${{ matrix.shard }} (${{ matrix.engines }})
    needs: plan
    runs-on:
      group: enginegate
      labels: [self-hosted, gpu]
    timeout-minutes: 360
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      # setup-python has builds only for Ubuntu and RHEL, so the machine's own Python is used.
      - run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet .
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      # With exec, a cancellation reaches enginegate and not only the shell.
      - id: record
        run: exec enginegate run --profile "$PROFILE" --shard "$SHARD" --out shard
        env:
          SHARD: ${{ matrix.shard }}
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
      - id: free
        if: always()
        run: enginegate clean --containers
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.number }}
          path: shard
          overwrite: true
          retention-days: 7

  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install --quiet .
      - uses: actions/cache@v5
        with:
          path: ~/.cache/enginegate/corpus
          key: corpus-${{ github.run_id }}
          restore-keys: corpus-
      # Every release has faults, which the job's summary lists. Only a broken run fails.
      # Status 1 is given even if one engine could not run, so the errors are checked too.
      - id: fuzz
        run: |
          enginegate run --profile fuzz -n 2 --out fuzzed || [ $? = 1 ]
          jq --exit-status '.errors == []' fuzzed/summary.json
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: fuzzed
          path: fuzzed
          overwrite: true

  report:
    needs: shard
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write # to push the site
      issues: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install --quiet .
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
      - id: site
        if: always()
        uses: actions/checkout@v6
        with:
          ref: gh-pages
          path: site
          persist-credentials: true
      - id: merge
        if: always()
        run: enginegate merge shards --out merged --site site
      - id: notify
        if: always() && steps.merge.outputs.verdict != ''
        run: 'enginegate notify site/issue.md --title "enginegate: news from the nightly run"'
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - id: publish
        if: always() && steps.merge.outputs.verdict != '' && steps.site.outcome == 'success'
        working-directory: site
        run: |
          git add --all
          git -c user.name=enginegate -c user.email=enginegate@invalid commit --allow-empty --message "Add a nightly run"
          git push
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: run
          path: merged
          overwrite: true
