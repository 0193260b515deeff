name: Cordon
description: Installs Cordon and prepares the runner, so that later steps can run in a sandbox.
inputs:
  package:
    description: The path or https URL of Cordon's tarball. Without it, an installed Cordon is used, or one is built from this action's source.
    default: ""
  sha256:
    description: The tarball's digest. Required with a URL.
    default: ""
  options:
    description: Options of `cordon run` for the job's sandbox. Policy files are read once, now.
    default: ""
  export:
    description: The variables that a sandboxed step may set for later steps outside the sandbox. PATH lets it add to the path.
    default: ""
runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/set-up" "$PPID"'
      env:
        CORDON_PACKAGE: ${{ inputs.package }}
        CORDON_SHA256: ${{ inputs.sha256 }}
        CORDON_OPTIONS: ${{ inputs.options }}
        CORDON_EXPORT: ${{ inputs.export }}
        CORDON_JOB_ENV: ${{ toJSON(env) }}
