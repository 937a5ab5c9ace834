# shellcheck shell=bash
# Completion for hostprof. Options come from the program's own --help, so they are never stale.

_hostprof_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "${COMP_WORDS[COMP_CWORD]}")
}

_hostprof() {
	local program=$1 current=$2 previous=$3 command=("${COMP_WORDS[1]}") index
	COMPREPLY=()

	for ((index = 2; index < COMP_CWORD; index++)); do
		if [[ ${COMP_WORDS[index]} == -- ]]; then
			((index + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$current")
			return
		fi
	done
	if ((COMP_CWORD == 1)); then
		_hostprof_offer 'run record report top status doctor config help --help --version'
		return
	fi
	[[ ${command[0]} != config ]] || command+=(show)

	case $previous in
	config) _hostprof_offer 'check show' ;;
	-e | --event)
		_hostprof_offer 'cpu off-cpu wall alloc heap mmap mmap-live mprotect page-faults
			context-switches cycles instructions cache-misses branch-misses'
		;;
	-p | --pid) _hostprof_offer "$(cd /proc && compgen -G '[0-9]*')" ;;
	--format) _hostprof_offer 'text folded pprof otlp html json' ;;
	--log-level) _hostprof_offer 'error warning info debug' ;;
	--log-format) _hostprof_offer 'auto text json journal' ;;
	--unit)
		_hostprof_offer "$(systemctl list-units --plain --no-legend --state=running 2>/dev/null | cut -d' ' -f1)"
		;;
	*)
		[[ $current != -* ]] ||
			_hostprof_offer "$("$program" "${command[@]}" --help 2>&1 | grep -oP '^ +(-\w, +)?\K--[a-z-]+')"
		;;
	esac
}

complete -o default -F _hostprof hostprof
