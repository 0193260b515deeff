#!/bin/bash
# The job's one sandbox, for cordon-shell. It needs $state and $step, and sets $sandbox.
# shellcheck disable=SC2154 # common.sh sets those two

sandbox=$(<"$state/sandbox-name")

# Whether the job's sandbox can serve a step that has these options. Commits come back only when a
# sandbox ends, and a later step may want to push them.
fits_job_sandbox() {
  local taken='^--(env|secret|chdir|user|receipt|memory|cpus|pids|timeout|cpu-time|max-output|rlimit)(=|$)'
  [[ -e $state/lasts ]] || return 1
  while (($#)); do
    [[ $1 =~ $taken ]] || return 1
    [[ $1 == *=* ]] || shift
    shift || return 1
  done
}

# The first sandboxed step builds it, so that it shows the tools and caches that earlier steps have
# set up. A sandbox cannot be shown a tool that is installed later.
ensure_job_sandbox() {
  local owner start=(--policy "$state/sandbox.json" --write "$state/temp" --env "RUNNER_TEMP=$state/temp")
  if [[ -e $state/built-with-path ]]; then
    [[ $(<"$state/built-with-path") != "$(path_of_host)" ]] || return 0
    echo "::warning title=Cordon::A step outside the sandbox has changed PATH, so the job gets a new sandbox, with a new home and /tmp; set tools up before the first sandboxed step"
    cordon stop "$sandbox" || true
  fi
  [[ ! -f ${GITHUB_EVENT_PATH-} ]] || start+=(--read "$GITHUB_EVENT_PATH")
  owner=$(<"$state/runner-process")
  [[ ! -d /proc/$owner ]] || start+=(--owner "$owner")
  cordon start "$sandbox" "${start[@]}"
  path_of_host >"$state/built-with-path"
}

# PATH without the folders that sandboxed steps have exported.
path_of_host() {
  tr : '\n' <<<"$PATH" | grep -vxFf "$state/exported-path" || true
}

# Runs the script with the files in $step/files, which come back in place afterwards. They pass
# through the sandbox's own /run, so nothing inside can lead this script to a file of the host's.
run_in_job_sandbox() {
  local script=$1 inside=/run/${step##*/} of_job file name
  shift
  ensure_job_sandbox
  cp "$script" "$step/files/script"
  cordon cp "$step/files" "$sandbox:$inside"
  for file in "${step_files[@]}"; do options+=(--env "$file=$inside/$file"); done
  mapfile -d '' of_job <"$state/step-options"
  run_without_workflow_commands cordon exec "$sandbox" "${of_job[@]}" "${options[@]}" "$@" -- \
    "${with_carried[@]}" "$inside"
  # GitHub takes no more than 50 MB.
  for name in "${step_files[@]}"; do
    cordon exec "$sandbox" --timeout 10s -- head -c 52428800 "$inside/$name" >"$step/files/$name" 2>/dev/null || true
  done
  cordon exec "$sandbox" --timeout 10s -- rm -rf "$inside" 2>/dev/null || true
}
