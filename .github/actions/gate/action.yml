name: enginegate
description: Fails a pull request whose change of vLLM version or flags causes a regression.
inputs:
  file:
    description: The file that deploys or pins vLLM, such as a manifest or requirements.txt.
    required: true
  engine:
    description: The release that the file runs on, if it names no image.
    default: ""
  options:
    description: Options of `enginegate diff`, such as `--format hermes --tools tools.json`.
    default: ""
  since:
    description: The commit before the change. The default is a pull request's base.
    default: HEAD^
  with-text:
    description: Show the text of your own requests and replies in the job summary.
    default: "false"
  artifact:
    description: The name under which the run and its report are kept. Empty keeps nothing.
    default: enginegate
outputs:
  verdict:
    description: pass, regressed, inconclusive or error; unchanged where the version and flags are the same.
    value: ${{ steps.gate.outputs.verdict }}
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11"
        update-environment: false
    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv --clear "$RUNNER_TEMP/enginegate"
        "$RUNNER_TEMP/enginegate/bin/pip" install --quiet "$GITHUB_ACTION_PATH/../../.."
    - id: engines
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/enginegate-cache
        key: enginegate-${{ runner.arch }}-${{ steps.python.outputs.python-version }}-${{ hashFiles(inputs.file) }}
        restore-keys: enginegate-${{ runner.arch }}-${{ steps.python.outputs.python-version }}-
    - id: gate
      shell: bash
      env:
        FILE: ${{ inputs.file }}
        ENGINE: ${{ inputs.engine }}
        OPTIONS: ${{ inputs.options }}
        SINCE: ${{ inputs.since }}
        ENGINEGATE_PUBLISH_TEXT: ${{ inputs.with-text }}
        ENGINEGATE_CACHE: ${{ runner.temp }}/enginegate-cache
      run: >-
        exec "$RUNNER_TEMP/enginegate/bin/enginegate" bump --engine="$ENGINE"
        --since="$SINCE" --options="$OPTIONS" --out "$RUNNER_TEMP/enginegate-run" -- "$FILE"
    # Saved here and not after the job, which would skip it whenever the gate fails.
    - if: always() && steps.engines.outputs.cache-hit != 'true' && steps.gate.outputs.verdict != '' && steps.gate.outputs.verdict != 'unchanged'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/enginegate-cache
        key: ${{ steps.engines.outputs.cache-primary-key }}
    - if: always() && inputs.artifact != ''
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}
        path: ${{ runner.temp }}/enginegate-run
        if-no-files-found: ignore
