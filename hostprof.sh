#!/bin/bash
# From a fresh Debian or Ubuntu machine to a running profiler, or to its tests.
set -euo pipefail

root=$(dirname "$(realpath "$0")")
# shellcheck source=packaging/apt.sh
source "$root/packaging/apt.sh"

usage() {
	cat <<'END'
Usage: ./hostprof.sh run [OPTION...]           profile this host into a local store
       ./hostprof.sh build                     only install what is missing, and build
       ./hostprof.sh test [--all] [OPTION...]  run the tests; options go to pytest
       ./hostprof.sh bench [OPTION...]         measure hostprof beside perf
       ./hostprof.sh COMMAND [OPTION...]       any other command; `help` lists them

`test --all` adds the tests that need Go, micromamba or other kernels.
END
}

# compile DIRECTORY "TARGET..." [MESON_OPTION...] prints only errors, and progress on a terminal.
compile() {
	local directory=$root/$1 targets log
	read -ra targets <<<"$2"
	shift 2
	if [[ ! -f $directory/build.ninja ]]; then
		echo "hostprof.sh: building in $directory" >&2
		log=$(meson setup "$directory" "$root" ${CI:+-Dwerror=true} "$@" 2>&1) || fail "$log"
	fi
	if ninja -C "$directory" -n "${targets[@]}" 2>/dev/null | grep -q 'no work to do'; then
		return
	elif [[ -t 2 ]]; then
		ninja -C "$directory" "${targets[@]}" >&2 </dev/null
	else
		log=$(ninja -C "$directory" "${targets[@]}" 2>&1 </dev/null) || fail "$(tail -n 60 <<<"$log")"
	fi
}

build() {
	install_listed "$root/packaging/build-packages.txt"
	compile build hostprof
}

need_root() {
	((EUID == 0)) || fail "this loads BPF programs, which takes root: sudo $0 $1"
}

prepare_extended() {
	command -v go >/dev/null ||
		fail "test --all needs a current Go on PATH (https://go.dev/dl). With sudo, pass PATH=\"\$PATH\"."
	command -v micromamba >/dev/null ||
		fail "test --all needs micromamba on PATH (https://mamba.readthedocs.io). With sudo, pass PATH=\"\$PATH\"."
	install_listed "$root/tests/packages-extended.txt"
}

# Most of these tests judge random samples, so among hundreds one can fail by chance. A few failures
# are run once more, and must then pass; both runs are shown.
run_system_tests() {
	local pytest=(/usr/bin/python3 -m pytest --timeout=1200) most_repeated=8 status=0 failures
	"${pytest[@]}" --cache-clear "$@" || status=$?
	((status == 1)) || return $status
	failures=$(grep -c ': true' build/pytest/v/cache/lastfailed) || return 1
	[[ " $* " != *" -x "* ]] && ((failures <= most_repeated)) || return 1
	echo "hostprof.sh: running the $failures failed tests once more" >&2
	"${pytest[@]}" --last-failed "$@"
}

run_tests() {
	local selection=(-m 'not extended') options=() option status=0
	for option in "$@"; do
		if [[ $option == --all ]]; then
			selection=()
			prepare_extended
		else
			options+=("$option")
		fi
	done
	install_listed "$root/tests/packages.txt"
	build
	compile build-sanitized all -Dtests=true -Db_sanitize=address,undefined -Doptimization=1

	cd "$root"
	UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
		meson test -C build-sanitized --no-rebuild --print-errorlogs || status=1
	run_system_tests "${selection[@]}" "${options[@]}" || status=1
	return $status
}

case ${1:---help} in
-h | --help)
	usage
	;;
build)
	build
	echo "$root/build/hostprof"
	;;
test)
	need_root "$*"
	run_tests "${@:2}"
	;;
bench)
	need_root "$*"
	install_listed "$root/tests/packages.txt"
	install_listed "$root/tests/bench/packages.txt"
	build
	PYTHONPATH=$root/tests exec /usr/bin/python3 "$root/tests/bench/main.py" "${@:2}"
	;;
*)
	build
	exec "$root/build/hostprof" "$@"
	;;
esac
