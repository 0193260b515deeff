# `cordon complete` prints what may come next: "words" and the words, "files", or "command" and the
# number of words that precede the sandboxed command.
_cordon() {
  local cur prev words cword answer
  _init_completion -n : || return
  mapfile -t answer < <("${words[0]}" complete "${words[@]:1:cword}" 2>/dev/null)
  case ${answer[0]-} in
    words) COMPREPLY=("${answer[@]:1}") ;;
    command) _command_offset "${answer[1]}" ;;
    files) _filedir ;;
  esac
}
complete -F _cordon cordon
