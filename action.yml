name: Fold
description: Find real bugs in C, C++, Rust and binaries, and report them to code scanning.
inputs:
  arguments:
    description: Paths and flags for `fold scan`, quoted as in a shell. Nothing in them is expanded.
    default: ""
  fail-on:
    description: note, warning or error. If empty, `fold.toml` decides.
    default: error
  upload-sarif:
    description: "Send the findings to code scanning. It needs `security-events: write` and `actions: read`."
    default: "true"
  name:
    description: Of the artifact, the cache and the code scanning category. One for each scan.
    default: fold
  compile:
    description: "`1` compiles Fold as it is installed. That takes minutes, and pays on large projects."
    default: "0"
outputs:
  status:
    description: The exit code of `fold scan`.
    value: ${{ steps.scan.outputs.status }}
  reports:
    description: The folder that holds fold.json, fold.sarif, fold.html and fold.markdown.
    value: ${{ steps.scan.outputs.reports }}
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.11"
        update-environment: false
    - name: Install Fold
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        FOLD_COMPILE: ${{ inputs.compile }}
      run: |
        # The job keeps its own Python. In a container, this one finds its library only so.
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -I -m venv "$RUNNER_TEMP/fold-venv"
        cd "$GITHUB_ACTION_PATH"
        "$RUNNER_TEMP/fold-venv/bin/pip" install --quiet --constraint constraints.txt '.[binary]'
    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/fold-cache
        key: ${{ inputs.name }}-${{ runner.os }}-${{ github.sha }}
        restore-keys: ${{ inputs.name }}-${{ runner.os }}-
    - id: scan
      name: Scan
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        ARGUMENTS: ${{ inputs.arguments }}
        FAIL_ON: ${{ inputs.fail-on }}
        FOLD_CACHE_DIR: ${{ runner.temp }}/fold-cache
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        fold="$RUNNER_TEMP/fold-venv/bin/fold-analyzer"
        reports=$(mktemp -d "$RUNNER_TEMP/fold-reports.XXXXXX")
        xargs -r printf '%s\0' <<<"$ARGUMENTS" >"$RUNNER_TEMP/fold-arguments"
        mapfile -d '' arguments <"$RUNNER_TEMP/fold-arguments"
        status=0
        "$fold" scan --format json --output "$reports/fold.json" \
          ${FAIL_ON:+--fail-on "$FAIL_ON"} "${arguments[@]}" || status=$?
        [ -f "$reports/fold.json" ] || exit 2
        for format in sarif html markdown; do
          "$fold" report "$reports/fold.json" --format "$format" --output "$reports/fold.$format"
        done
        cat "$reports/fold.markdown" >>"$GITHUB_STEP_SUMMARY"
        printf 'status=%s\nreports=%s\n' "$status" "$reports" >>"$GITHUB_OUTPUT"
        # The runner takes some lines of a log for commands, and these lines quote the source.
        token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
        echo "::stop-commands::$token"
        "$fold" report "$reports/fold.json"
        echo "::$token::"
    - uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}
        path: ${{ steps.scan.outputs.reports }}
    - if: inputs.upload-sarif == 'true'
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.scan.outputs.reports }}/fold.sarif
        category: ${{ inputs.name }}
    - name: Gate
      shell: bash
      env:
        STATUS: ${{ steps.scan.outputs.status }}
      run: exit "$STATUS"
