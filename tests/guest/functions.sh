# shellcheck shell=sh
# For the scripts that run in guests.

# wait_for COMMAND...: until it succeeds. The limit only ends a hang.
wait_for() {
	deadline=$(($(date +%s) + 600))
	until "$@" >/tmp/waiting 2>&1; do
		if [ "$(date +%s)" -gt "$deadline" ]; then
			echo "gave up waiting for: $*" && cat /tmp/waiting
			exit 1
		fi
		sleep "${PAUSE:-1}"
	done
}

# stored PROCESS FUNCTION: whether the store has a whole stack of that process through the function.
stored() {
	hostprof report --format folded | grep -q "^$1;[^[].*;$2"
}

# until_stored PROCESS FUNCTION COMMAND...: runs the command until then.
until_stored() {
	process=$1 function=$2
	shift 2
	echo "waiting for $process"
	"$@" &
	wait_for stored "$process" "$function"
	kill -KILL $!
}
