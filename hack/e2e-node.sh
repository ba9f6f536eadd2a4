#!/usr/bin/env bash
# Writes a release, starts a real one-node cluster, and runs e2e/node, which installs that release on it.
# The cluster lives in namespaces and cgroups of its own, with no uplink.
# Needs root, Debian or a derivative, Go and micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."
source hack/node/cgroups.sh

if [[ $(uname) != Linux || $EUID != 0 ]]; then
	echo "The node test runs a kubelet, so it needs root on Linux: sudo env \"PATH=\$PATH\" make e2e-node" >&2
	exit 1
fi
PATH=$(hack/node/programs.sh):$PATH
work=$(mktemp -d)
node=

clean_up() {
	local status=$?
	# Everything on the node dies with its first process.
	if [[ -n $node ]]; then
		kill -KILL "$node" 2>/dev/null || true
		wait "$node" 2>/dev/null || true
	fi
	remove_cgroups || status=1
	rm -rf "$work/release"
	if ((status == 0)); then
		rm -rf "$work"
	else
		echo "The node test failed. Its logs are in $work" >&2
	fi
	exit "$status"
}
trap clean_up EXIT
trap 'exit 130' INT TERM HUP

# The node's open registry will listen at this address.
export VERSION=v0.0.0-node-test REPOSITORY=127.0.0.1:5001/secret-courier
PLATFORMS=linux/$(go env GOARCH) hack/dist.sh "$work/release"

echo "Starting the node (at $SECONDS s)"
make_cgroups "secret-courier-node-$$"
(
	join_cgroups
	exec unshare --net --mount --pid --uts --ipc --cgroup --kill-child hack/node/init.sh "$work" e2e/node/run.sh
) &
node=$!
status=0
wait "$node" || status=$?
node=
((status == 0)) || exit "$status"
echo "The node test passed in $SECONDS s"
