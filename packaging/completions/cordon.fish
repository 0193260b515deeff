# See cordon.bash for what `cordon complete` prints.
function __cordon_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l answer ($words[1] complete $words[2..] "$current" 2>/dev/null)
    switch "$answer[1]"
        case words
            string join \n -- $answer[2..]
        case command
            set -l first (math $answer[2] + 1)
            complete -C (string join ' ' -- (string escape -- $words[$first..]) "$current")
        case files
            __fish_complete_path "$current"
    end
end
complete -c cordon -f -a '(__cordon_complete)'
