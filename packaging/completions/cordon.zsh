#compdef cordon
# See cordon.bash for what `cordon complete` prints.
local -a answer=("${(@f)$(${words[1]} complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)}")
case $answer[1] in
  words) compadd -- $answer[2,-1] ;;
  command)
    shift $answer[2] words
    (( CURRENT -= answer[2] ))
    _normal
    ;;
  files) _files ;;
esac
