# shellcheck shell=bash
# Fits out fresh namespaces, so that the daemons find what they expect and change
# nothing outside.

isolate_files() {
	local version=1 directory setting
	[[ ! -e /sys/fs/cgroup/cgroup.controllers ]] || version=2
	mount -t proc proc /proc
	mount -t sysfs sysfs /sys
	mount_cgroups "$version"

	mount -t tmpfs tmpfs /run
	for directory in /var/lib /var/log; do
		mkdir -p "$state/overlay$directory"/{upper,work}
		mount -t overlay overlay "$directory" \
			-o "lowerdir=$directory,upperdir=$state/overlay$directory/upper,workdir=$state/overlay$directory/work"
	done

	# The kubelet insists on these, and they are the whole machine's: show it plain files.
	for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
		kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
		echo "${setting#*=}" >"$state/${setting##*/}"
		mount --bind "$state/${setting##*/}" "/proc/sys/${setting%=*}"
	done
}

# With the checkout's own manifests out of sight, an install can only come from the release files.
hide_manifests() {
	local directory
	for directory in chart components crd default; do
		mount -t tmpfs -o ro tmpfs "$here/../../config/$directory"
	done
}

isolate_network() {
	hostname node
	ip link set lo up
	# Without an address of its own, a bridge changes it as Pods come and go.
	ip link add pods address 02:00:00:00:00:01 type bridge
	ip address add "$NODE_IP/24" dev pods
	ip link set pods up
	# In place of kube-proxy: the API server itself answers at its Service's address.
	ip address add 10.96.0.1/32 dev lo
	# Proxies are out of reach here.
	unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
}
