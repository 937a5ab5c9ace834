# shellcheck shell=bash
# Installs the missing packages of a list. Sourced by the project's scripts.

# bpftool is in sbin on Debian. Ubuntu's is a wrapper that insists on the running kernel's tools.
PATH=$PATH:/usr/sbin:/sbin
for tools in /usr/lib/linux-tools/*/bpftool; do
	if [[ -x $tools ]] && ! bpftool version &>/dev/null; then
		PATH=${tools%/*}:$PATH
	fi
done

fail() {
	echo "${0##*/}: $1" >&2
	exit 1
}

# The names that installed packages have or provide.
installed_names() {
	dpkg-query -W -f '${db:Status-Status} ${Package}, ${Provides}\n' |
		sed -n 's/^installed //p' | tr ',' '\n' | awk '{ print $1 }'
}

is_available() {
	[[ $(LC_ALL=C apt-cache policy "$1") =~ Candidate:\ [0-9] ]]
}

# What stands in for a Debian 12 package on a release that does not have it.
substitute() {
	case $1 in
	clang-16 | llvm-16 | lld-16) echo "${1%-16}" ;;
	bpftool | linux-perf) echo linux-tools-generic ;;
	*) echo "$1" ;;
	esac
}

missing_from() {
	local installed package
	installed=$'\n'$(installed_names)$'\n'
	sort -u "$@" | while read -r package; do
		[[ -z $package || $installed == *$'\n'$package$'\n'* ]] && continue
		[[ $installed == *$'\n'$(substitute "$package")$'\n'* ]] && ! is_available "$package" && continue
		echo "$package"
	done
}

# The tests start their own servers, so the packages' services are neither started nor enabled.
install_without_services() (
	local policy=/usr/sbin/policy-rc.d preset=/run/systemd/system-preset/00-hostprof-setup.preset
	made=("$preset")
	trap 'rm -f "${made[@]}"' EXIT
	mkdir -p "${preset%/*}"
	echo 'disable *' >"$preset"
	if [[ ! -e $policy ]]; then
		made+=("$policy")
		printf '#!/bin/sh\nexit 101\n' >"$policy"
		chmod +x "$policy"
	fi
	DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 apt-get install -qqy \
		--no-install-recommends -o DPkg::Lock::Timeout=600 -o Acquire::Retries=3 "$@"
)

install_listed() {
	local missing index
	if ! command -v dpkg-query >/dev/null; then
		echo "${0##*/}: this is not Debian or Ubuntu: install the equivalents of $* yourself" >&2
		return
	fi
	mapfile -t missing < <(missing_from "$@")
	((${#missing[@]})) || return 0
	((EUID == 0)) || fail "run this with sudo, or first: sudo apt-get install ${missing[*]}"

	echo "${0##*/}: installing ${missing[*]}" >&2
	# Another repository that is out of reach need not stop the installation.
	apt-get update -qq >&2 </dev/null || true
	for index in "${!missing[@]}"; do
		is_available "${missing[index]}" || missing[index]=$(substitute "${missing[index]}")
	done
	install_without_services "${missing[@]}" >&2 </dev/null ||
		fail "apt-get could not install ${missing[*]}; its messages are above"
	# shellcheck source=/dev/null
	source "${BASH_SOURCE[0]}"
}
