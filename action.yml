name: Ally
description: Reviews a pull request at one exact commit, and tracks its findings until they are settled.
branding:
  icon: check-circle
  color: blue

inputs:
  signing-secret:
    description: >-
      Signs the state that Ally keeps on each pull request: 32 random characters or more.
      Without it Ally posts nothing, and the job's summary and exit code hold the result.
    default: ""
  pull-request:
    description: >-
      On `workflow_run`, the number of the pull request to review. Without it, Ally only sets
      `pull-requests`. Other events name their own pull request.
    default: ""

outputs:
  verdict:
    description: clear, analyzed, blocked, incomplete, overridden, exempt, pending, closed or none.
    value: ${{ steps.ally.outputs.verdict }}
  head:
    description: The full SHA that the verdict is about.
    value: ${{ steps.ally.outputs.head }}
  pull-requests:
    description: >-
      On `workflow_run`, a JSON list of the open pull requests whose head is that run's commit.
      Empty if there is none.
    value: ${{ steps.ally.outputs.pull-requests }}

runs:
  using: composite
  steps:
    # `cryptography` has no wheels for Intel Macs.
    - name: Check the runner
      if: runner.os != 'Linux' && (runner.os != 'macOS' || runner.arch != 'ARM64')
      shell: bash
      run: |
        echo "::error title=Ally::Ally needs Linux, or macOS on Apple silicon. Change runs-on."
        exit 2

    - id: python
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.11"
        update-environment: false

    # Both steps stay out of the workspace, in case a workflow has put a pull request there.
    # Outside a hosted runner's tool cache, this Python needs LD_LIBRARY_PATH to find libpython.
    - name: Install Ally
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -I -m venv --clear ally-venv
        ally-venv/bin/python -I -m pip install --quiet --disable-pip-version-check --no-compile \
          --no-deps --only-binary :all: --requirement "$GITHUB_ACTION_PATH/requirements.txt"

    - id: ally
      name: Run Ally
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        GITHUB_TOKEN: ${{ github.token }}
        ALLY_SIGNING_SECRET: ${{ inputs.signing-secret }}
        ALLY_PULL_REQUEST: ${{ inputs.pull-request }}
      # `exec` lets a cancellation reach Ally, which then saves its state.
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        PYTHONPATH="$GITHUB_ACTION_PATH" exec ally-venv/bin/python -P -m ally action
