#!/bin/bash
# What cordon-shell and cordon-verify share. It sets $state, $step and $options.

# The step's variables as they were given, since those of these scripts may take their names.
mapfile -d '' CORDON_GIVEN <"/proc/$$/environ"
state=$RUNNER_TEMP/cordon
step=$(mktemp -d "$state/step.XXXXXX")
trap 'rm -rf "$step"' EXIT
options=()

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

# A name goes by its words, so MAX_TOKENS and GOPRIVATE are no secrets. A KEY is, unless the word
# before it says what other kind it is.
is_named_like_secret() {
  local name=_${1^^}_
  [[ ! $name =~ _(CACHE|CONCURRENCY|FOREIGN|PARTITION|PRIMARY|PROJECT|PUBLIC|RESTORE|SORT)_KEY_ ]] ||
    name=${name/"${BASH_REMATCH[0]}"/_}
  [[ $name =~ TOKEN_|SECRET|PASSW|PASSPHRASE|CREDENTIAL|_PRIVATE|_(KEY|APIKEY|PASS|PAT|AUTH)_ ]]
}

is_secret() {
  is_named_like_secret "$1" ||
    [[ $2 =~ ://[^/[:space:]]+@|gh[pousr]_[[:alnum:]]{20}|github_pat_|PRIVATE\ KEY ]] ||
    [[ $secret_variables == *$'\n'$1$'\n'* ]]
}

# GitHub's own variables, and those that the workflow sets. The rest are the runner machine's. The
# arguments are the step's options, which may pass a variable by name.
pass_job_variables() {
  local entry name secrets=() machines=() named runner_variables secret_variables
  named=" $* $(tr '\0' ' ' <"$state/step-options") "
  runner_variables=$'\n'$(<"$state/runner-variables")$'\n'
  secret_variables=$'\n'$(<"$state/secret-variables")$'\n'
  for entry in "${CORDON_GIVEN[@]}"; do
    name=${entry%%=*}
    [[ $name =~ ^[A-Za-z_][A-Za-z0-9_]*$ && ! $named =~ [\ =]${name}[\ =] ]] || continue
    case $name in
      GITHUB_ENV | GITHUB_PATH | GITHUB_OUTPUT | GITHUB_STATE | GITHUB_STEP_SUMMARY | RUNNER_TEMP) continue ;;
      ACTIONS_* | INPUT_* | CORDON_* | OLDPWD | PWD | SHLVL | _) continue ;;
      CI | GITHUB_* | RUNNER_*) ;;
      *) [[ $runner_variables != *$'\n'$name$'\n'* ]] || { machines+=("$name") && continue; } ;;
    esac
    if is_secret "$name" "${entry#*=}"; then secrets+=("$name"); else options+=(--env "$name"); fi
  done
  ((${#secrets[@]} == 0)) ||
    echo "cordon: withheld as secrets: ${secrets[*]}; pass one with --secret NAME, or --env NAME if it is none" >&2
  ((${#machines[@]} == 0)) || [[ -e $state/named-machines ]] ||
    echo "cordon: the runner machine's variables are not passed on: ${machines[*]}; pass one with --env NAME" >&2
  touch "$state/named-machines"
}
