// Each script only asks `crewmesh complete`, so a saved copy never goes out of date. That prints a line for each
// candidate, with a tab before its description, or this one line where the shell should complete a path.
export const PATHS = ':paths';

const bash = `_crewmesh() {
  local line current=\${COMP_WORDS[COMP_CWORD]} IFS=$'\\n'
  COMPREPLY=()
  for line in $(crewmesh complete -- "\${COMP_WORDS[@]:1:COMP_CWORD-1}" "$current" 2>/dev/null | cut -f1); do
    [[ $line == ${PATHS} ]] && return
    COMPREPLY+=("$line")
  done
  compopt +o default 2>/dev/null
}
complete -o default -F _crewmesh crewmesh`;

const zsh = `#compdef crewmesh
_crewmesh() {
  local -a lines
  lines=(\${(f)"$(crewmesh complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  compset -P '--[^=]#='
  if [[ $lines[1] == ${PATHS} ]]; then _files; return; fi
  lines=("\${(@)lines//:/\\\\:}")
  lines=("\${(@)lines/$'\\t'/:}")
  _describe -V crewmesh lines
}
if [[ $funcstack[1] == _crewmesh ]]; then _crewmesh; else compdef _crewmesh crewmesh; fi`;

const fish = `function __crewmesh_complete
    set -l current (commandline -ct)
    set -l words (commandline -opc)
    set -e words[1]
    set -l lines (crewmesh complete -- $words "$current" 2>/dev/null)
    set -l flag (string match -r -- '^--[^=]*=' "$current")
    if test "$lines[1]" = ${PATHS}
        set lines (__fish_complete_path (string replace -r -- '^--[^=]*=' '' "$current"))
    end
    for line in $lines
        printf '%s%s\\n' "$flag" $line
    end
end
complete -c crewmesh -f -k -a '(__crewmesh_complete)'`;

export const SCRIPTS = { bash, zsh, fish };
