#!/usr/bin/env bash
# The node's first process: starts the daemons, runs a command, and by exiting ends
# them all. usage: init.sh WORK-DIRECTORY COMMAND...
set -euo pipefail
if (($$ != 1)); then
	echo "This must run in namespaces of its own. Use hack/e2e-node.sh." >&2
	exit 1
fi
here=$(cd "$(dirname "$0")" && pwd)
# The configuration files beside this one name this directory too.
state=/run/node

# What the command may rely on.
export LOGS=$1 NODE_IP=10.200.0.1 REGISTRY=127.0.0.1:5000 REGISTRY_LOGIN=puller:registry-password
# A second valid login, to rotate to.
export REGISTRY_NEXT_LOGIN=next-puller:next-registry-password
# A registry that wants no password, and the files that make dist wrote for it.
export OPEN_REGISTRY=127.0.0.1:5001 RELEASE=$1/release
export KUBECONFIG=$state/hub.conf EDGE_KUBECONFIG=$state/edge.conf
# This keeps kubectl's and Helm's caches off the machine, and the machine's registry logins away from crane.
export HOME=$state/home TMPDIR=/run DOCKER_CONFIG=$state/home/.docker

source "$here/cgroups.sh"
source "$here/isolate.sh"
source "$here/eventually.sh"
source "$here/daemons.sh"

isolate_files
isolate_network
hide_manifests
start_runtime
start_registries
load_busybox
start_control_planes
start_kubelet
# A command that hangs must not keep the node up for ever.
timeout --foreground 15m "${@:2}"
