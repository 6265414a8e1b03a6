# Bash completion for trace-run and trace-view. It asks their --help, so it cannot fall behind.
# shellcheck shell=bash

_fntrace_options() {
    "$@" --help-all 2>/dev/null | sed -n 's/^ *\(-[a-zA-Z], \)\?\(--[a-z][a-z-]*=\?\).*/\2/p'
}

_fntrace_offer() {
    mapfile -t COMPREPLY < <(compgen "$@")
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null
}

_fntrace_view() {
    local commands command=convert
    commands=$("$1" --help 2>/dev/null | sed -n '/^Commands/,/^$/s/^  \([a-z][a-z-]*\) .*/\1/p')
    if ((COMP_CWORD > 1)) && grep -qxF -- "${COMP_WORDS[1]}" <<<"$commands"; then
        command=${COMP_WORDS[1]}
    fi
    if [[ $2 == -* ]]; then
        _fntrace_offer -W "$(_fntrace_options "$1" "$command")" -- "$2"
    elif ((COMP_CWORD == 1)); then
        _fntrace_offer -W "$commands" -- "$2"
    fi
}

_fntrace_run() {
    # After "--" the words are the program's own.
    if [[ $3 == -- && $2 != */* ]]; then
        _fntrace_offer -c -- "$2"
    elif [[ $2 == -* && " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]]; then
        _fntrace_offer -W "$(_fntrace_options "$1")" -- "$2"
    fi
}

complete -o default -F _fntrace_view trace-view
complete -o default -F _fntrace_run trace-run
