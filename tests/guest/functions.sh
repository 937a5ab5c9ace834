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
		sleep "${PAUSE:-0.5}"
	done
}
