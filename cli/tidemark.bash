# Bash completion for tidemark.
# shellcheck shell=bash

_tidemark_offer() { mapfile -t COMPREPLY < <(compgen "$@"); }

# Offering nothing falls back to file names.
_tidemark_value() {
  case $1 in
    --format) _tidemark_offer -W 'text json html pprof folded prometheus' -- "$2" ;;
    --show) _tidemark_offer -W 'lost live peak growing' -- "$2" ;;
    --leaks) _tidemark_offer -W 'off report reclaim' -- "$2" ;;
    --marking) _tidemark_offer -W 'auto snapshot stopped' -- "$2" ;;
    --verify | --log | --libgc | --details | --tree) _tidemark_offer -W '0 1' -- "$2" ;;
  esac
}

_tidemark() {
  local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local command=${COMP_WORDS[1]}
  local flags='--suppressions= --debug-dir= --only= --skip= --error-exitcode='
  local showing='--format= --show= --top= --min-bytes= --details'
  COMPREPLY=()
  case $command in
    run)
      flags+=' --leaks= --interval= --output= --marking= --verify --log'
      flags+=' --frames= --skip-children= --max-reports= --libgc'
      ;;
    scan) flags+=" $showing --tree --output= --timeout=" ;;
    report) flags+=" $showing --base=" ;;
    doctor) flags= ;;
  esac

  # Bash splits --flag=value into three words.
  if ((COMP_CWORD == 1)); then
    _tidemark_offer -W 'run scan report doctor --help --version' -- "$word"
  elif [[ $command == run && " ${COMP_WORDS[*]:2:COMP_CWORD-2} " == *' -- '* ]]; then
    [[ $previous != -- || $word == */* ]] || _tidemark_offer -c -- "$word"
  elif [[ $word == = ]]; then
    _tidemark_value "$previous" ''
  elif [[ $previous == = ]]; then
    _tidemark_value "${COMP_WORDS[COMP_CWORD - 2]}" "$word"
  elif [[ "$flags " == *"$previous= "* && $previous == --* ]]; then
    _tidemark_value "$previous" "$word"
  elif [[ $word == -* ]]; then
    _tidemark_offer -W "$flags --help" -- "$word"
    [[ ${COMPREPLY[*]} != *= ]] || compopt -o nospace
  elif [[ $command == scan ]]; then
    _tidemark_offer -W "$(cd /proc && echo [0-9]*)" -- "$word"
  fi
}

complete -o default -F _tidemark tidemark
