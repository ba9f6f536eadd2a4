#!/usr/bin/env bash
# Prints a PATH with the programs that the node needs, and installs them first if
# need be.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
unpacked=$root/.tools/node
# Unpacked, not installed: installing would start their daemons on this machine,
# and could replace its own container runtime.
packages=(containerd runc containernetworking-plugins docker-registry busybox-static)

fail() {
	echo "$1" >&2
	exit 1
}

from_debian() {
	command -v apt-get >/dev/null || fail "The node test takes its container runtime from Debian's packages, and found no apt-get."
	echo "Fetching ${packages[*]}"
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends --no-upgrade iproute2 curl libseccomp2 >/dev/null
	rm -rf "$unpacked"
	mkdir -p "$unpacked"
	(cd "$unpacked" && apt-get download -qq -o APT::Sandbox::User=root "${packages[@]}")
	for package in "$unpacked"/*.deb; do
		dpkg-deb --extract "$package" "$unpacked"
		rm "$package"
	done
	echo "${packages[*]}" >"$unpacked/.packages"
}

servers=$(KUBEBUILDER_ASSETS='' "$root/hack/need.sh" all-servers)
[[ -x $servers/kubelet ]] || fail "Found no kubelet in $servers. Install micromamba, which gets one from conda-forge."
checkers=$("$root/hack/need.sh" checkers helm)
packagers=$("$root/hack/need.sh" packagers crane)
if [[ $(cat "$unpacked/.packages" 2>/dev/null) != "${packages[*]}" ]] || ! hash ip curl 2>/dev/null; then
	from_debian >&2
fi
echo "$servers:$checkers:$packagers:$unpacked/usr/bin:$unpacked/usr/sbin:$unpacked/bin:$unpacked/usr/lib/cni"
