#!/bin/bash
# What cordon-shell and cordon-verify share. It sets $state, $step and $options.

# The step's variables as they were given, since those of these scripts may take their names.
mapfile -d '' CORDON_GIVEN <"/proc/$$/environ"
state=$RUNNER_TEMP/cordon
step=$(mktemp -d "$state/step.XXXXXX")
trap 'rm -rf "$step"' EXIT
options=(--policy "$state/policy.json")

random_word() { od -An -N16 -tx1 /dev/urandom | tr -d ' '; }

# Copies the output, and turns workflow commands on for just the length of each request for a mask.
# The runner ends a line at a carriage return too, so none may be left near one. The token is in no
# command line.
copy_with_masks() {
  local request='(::add-mask::|##\[add-mask\])' shown_by_verify='cordon:   \| '
  LC_ALL=C stdbuf -oL sed -E -f <(printf '%s\n' "/$request/I {" 's/\r$//' 'y/\r/\n/' \
    "s/^($shown_by_verify)?[[:blank:]]*$request([^\\n]+)/::$1::\\n::add-mask::\\3\\n::stop-commands::$1/gIM" '}')
}

# Sets $status. Both streams go down one pipe, so that none of the output can overtake the first
# line or trail the last.
run_without_workflow_commands() {
  local token log copier
  token=$(random_word)
  echo "::stop-commands::$token"
  # Through a pipe of its own, or the command could read the line above back out of the runner's.
  exec {log}> >(copy_with_masks "$token")
  copier=$!
  (
    trap - INT QUIT # the shell would have it ignore these two
    exec >&"$log" 2>&1 {log}>&-
    unset options
    export -- "${CORDON_GIVEN[@]}" 2>/dev/null || true # it cannot set its own read-only ones
    exec "$@"
  ) &
  # The runner cancels a step by signalling this process alone.
  trap 'kill -TERM $! 2>/dev/null' INT TERM
  while kill -0 $! 2>/dev/null; do wait $! || true; done
  status=0
  # shellcheck disable=SC2034 # the caller exits with it
  wait $! || status=$?
  exec {log}>&-
  wait "$copier" || true
  printf '\n::%s::\n' "$token"
}

is_secret() {
  [[ ${1^^} =~ TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|PRIVATE|(^|_)(KEY|APIKEY|PASS|PAT|AUTH)(_|$) ]] ||
    [[ $2 =~ ://[^/[:space:]]+@|gh[pousr]_[[:alnum:]]{20}|github_pat_|PRIVATE\ KEY ]] ||
    grep -qxF -- "$1" "$state/secret-variables"
}

# GitHub's own variables, and those that the workflow sets. The rest are the runner machine's.
pass_job_variables() {
  local entry name
  for entry in "${CORDON_GIVEN[@]}"; do
    name=${entry%%=*}
    [[ $name =~ ^[A-Za-z_][A-Za-z0-9_]*$ ]] || continue
    case $name in
      GITHUB_ENV | GITHUB_PATH | GITHUB_OUTPUT | GITHUB_STATE | GITHUB_STEP_SUMMARY | RUNNER_TEMP) continue ;;
      ACTIONS_* | INPUT_* | CORDON_* | OLDPWD) continue ;;
      CI | GITHUB_* | RUNNER_*) ;;
      *) ! grep -qxF -- "$name" "$state/runner-variables" || continue ;;
    esac
    is_secret "$name" "${entry#*=}" || options+=(--env "$name")
  done
}
