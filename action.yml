name: mcprig
description: Test an MCP server. Findings become annotations, and the report becomes the job's summary.
inputs:
  args:
    description: What follows `mcprig`, as a shell reads it. One command a line, with comments after `#`. Each runs, and the first that does not pass gives the exit code.
    default: run
  extras:
    description: Extras to install, with commas between them, such as evals,apps.
    default: ""
  working-directory:
    description: Where to run it.
    default: .
runs:
  using: composite
  steps:
    - uses: astral-sh/setup-uv@v6
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MCPRIG_ARGS: ${{ inputs.args }}
        MCPRIG_EXTRAS: ${{ inputs.extras }}
      run: |
        own="$RUNNER_TEMP/mcprig"
        uv venv --quiet --no-project --allow-existing --python ">=3.11" "$own"
        uv pip install --quiet --python "$own" --constraint "$GITHUB_ACTION_PATH/constraints.txt" "${GITHUB_ACTION_PATH}[$MCPRIG_EXTRAS]"
        programs=("$own"/*/mcprig*) # in bin, or on Windows in Scripts
        status=0 commands=0 command=
        while IFS= read -r line; do
          [[ -n $command || ! $line =~ ^[[:space:]]*(#|$) ]] || continue
          command+=${line%\\}
          [[ $line != *\\ ]] || continue
          eval "\"\${programs[0]}\" $command" </dev/null || status=$((status ? status : $?))
          commands=$((commands + 1)) command=
        done <<<"$MCPRIG_ARGS"$'\n'
        [ "$commands" != 0 ] || { echo "::error::args names no command for mcprig" && exit 2; }
        exit "$status"
