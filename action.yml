name: tick-agents
description: >-
  Run the agents once. Settings, such as ANTHROPIC_API_KEY, go in the step's env.
  Calls and cost are written to the step summary.

inputs:
  command:
    description: What follows `agent`, split at white space and never read by a shell.
    default: tick
  token:
    description: Used unless the env holds an App or GH_TOKEN.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false
    - name: Install the agents
      shell: bash
      # Not the workspace, whose files Python would import.
      working-directory: ${{ github.action_path }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # On a self-hosted runner Python finds its own library only through this variable, which
        # setup-python leaves alone when it is told not to change the job's environment.
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -m venv "$RUNNER_TEMP/tick-agents"
        "$RUNNER_TEMP/tick-agents/bin/pip" install --quiet --disable-pip-version-check \
          --constraint constraints.txt '.[claude]'
        # GitHub's machines last for one job. A self-hosted one is its owner's to change.
        shopt -s nocasematch
        if [[ ${RUNNER:-} = *bubblewrap* && ${RUNNER_ENVIRONMENT:-} = github-hosted ]]; then
          { sudo apt-get update -qq && sudo apt-get install -qq bubblewrap &&
            sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0; } ||
            echo "::warning::bubblewrap could not be installed, so no command will be run."
        fi
    - name: Run the agents
      shell: bash
      env:
        AGENT_COMMAND: ${{ inputs.command }}
        GITHUB_TOKEN: ${{ inputs.token }}
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        read -ra words <<<"${AGENT_COMMAND//$'\n'/ }"
        # The output may quote a log or a stranger, and the runner must not obey it.
        resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$resume"
        trap 'echo "::$resume::"' EXIT
        "$RUNNER_TEMP/tick-agents/bin/agent" "${words[@]:-tick}" 2>&1
