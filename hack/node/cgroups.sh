# shellcheck shell=bash
# The node's own cgroups, so that its kubelet manages nothing else on the machine.

cgroups=()

# make_cgroups NAME
make_cgroups() {
	if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
		# Version 2 delegates no controller below a cgroup with processes, as ours has.
		mkdir "/sys/fs/cgroup/$1"
		cgroups+=("/sys/fs/cgroup/$1")
		return
	fi
	local controllers path parent file
	while IFS=: read -r _ controllers path; do
		controllers=${controllers#name=}
		parent=/sys/fs/cgroup/${controllers:-unified}${path%/}
		[[ -d $parent ]] || continue
		mkdir "$parent/$1"
		cgroups+=("$parent/$1")
		# An empty cpuset takes no process.
		for file in cpuset.cpus cpuset.mems; do
			[[ $controllers != cpuset ]] || cat "$parent/$file" >"$parent/$1/$file"
		done
	done </proc/self/cgroup
}

join_cgroups() {
	local cgroup
	for cgroup in "${cgroups[@]}"; do
		echo "$BASHPID" >"$cgroup/cgroup.procs"
	done
}

# A cgroup can go only once its last process has, so this waits for the node to end.
remove_cgroups() {
	local cgroup deadline=$((SECONDS + 30))
	for cgroup in "${cgroups[@]}"; do
		until find "$cgroup" -depth -type d -delete 2>/dev/null; do
			((SECONDS < deadline)) || { echo "Could not remove $cgroup" >&2 && return 1; }
			sleep 0.2
		done
	done
}

# Inside the node's cgroup namespace: mounts the hierarchies afresh, which roots
# them at the node's cgroups.
# mount_cgroups 1|2
mount_cgroups() {
	local controllers
	if (($1 == 2)); then
		mount -t cgroup2 cgroup2 /sys/fs/cgroup
		mkdir /sys/fs/cgroup/daemons
		echo 1 >/sys/fs/cgroup/daemons/cgroup.procs
		read -ra controllers </sys/fs/cgroup/cgroup.controllers
		echo "${controllers[*]/#/+}" >/sys/fs/cgroup/cgroup.subtree_control
		return
	fi
	mount -t tmpfs tmpfs /sys/fs/cgroup
	while IFS=: read -r _ controllers _; do
		[[ -n $controllers ]] || continue
		mkdir "/sys/fs/cgroup/${controllers#name=}"
		mount -t cgroup -o "${controllers/name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
	done </proc/self/cgroup
}
