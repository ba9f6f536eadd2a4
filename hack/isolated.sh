#!/usr/bin/env bash
# Runs a command in a network namespace that has loopback alone, where one can be made.
# Cluster API's manager listens on every interface, and cannot be told not to.
set -euo pipefail
isolate=(unshare --net)
[[ $(id -u) == 0 ]] || isolate+=(--map-root-user)
if "${isolate[@]}" ip link set lo up 2>/dev/null; then
	exec "${isolate[@]}" sh -c 'ip link set lo up && exec "$@"' isolated "$@"
fi
echo "No network namespace can be made here, so Cluster API's webhook port is open on every interface for now." >&2
exec "$@"
