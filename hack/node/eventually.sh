# shellcheck shell=bash

# eventually CLAIM COMMAND... retries the command until it succeeds. The deadline
# is generous, for busy machines: only a failure waits for it.
eventually() {
	local claim=$1 output start=$SECONDS
	shift
	until output=$("$@" 2>&1); do
		if ((SECONDS - start > 120)); then
			printf '  FAILED: %s\n%s\n' "$claim" "$output" >&2
			exit 1
		fi
		sleep 0.5
	done
	echo "  ok: $claim ($((SECONDS - start)) s)"
}
