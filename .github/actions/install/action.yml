name: Install enginegate
description: Installs this checkout's enginegate in an environment of its own, and puts it on the PATH.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11"
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: | # zizmor: ignore[github-env] The path is the runner's own, and no input reaches it.
        "$PYTHON" -m venv --clear "$RUNNER_TEMP/enginegate"
        "$RUNNER_TEMP/enginegate/bin/pip" install --quiet "$GITHUB_ACTION_PATH/../../.."
        echo "$RUNNER_TEMP/enginegate/bin" >> "$GITHUB_PATH"
