# shellcheck shell=bash
# The words that the checks are written in.

system=secret-courier-system
ours=app.kubernetes.io/name=secret-courier
chart=$RELEASE/secret-courier-${VERSION#v}.tgz
in_cluster_rights=$TMPDIR/in-cluster.yaml

edge() { kubectl --kubeconfig "$EDGE_KUBECONFIG" "$@"; }

quietly() { "$@" >/dev/null; }

# check CLAIM COMMAND... is eventually with one try.
check() {
	local output
	if ! output=$("${@:2}" 2>&1); then
		printf '  FAILED: %s\n%s\n' "$1" "$output" >&2
		exit 1
	fi
	echo "  ok: $1"
}

# prints PATTERN COMMAND... succeeds if the command does, and its output matches the glob.
prints() {
	local output
	# shellcheck disable=SC2053
	output=$("${@:2}") && [[ $output == $1 ]] && return
	echo "want '$1', got '$output'"
	return 1
}

# fails PATTERN COMMAND... succeeds if the command exits 1, and what it prints matches the glob.
fails() {
	local output status=0
	output=$("${@:2}" 2>&1) || status=$?
	# shellcheck disable=SC2053
	[[ $status == 1 && $output == $1 ]] && return
	echo "want exit 1 and '$1', got exit $status and '$output'"
	return 1
}

# courier ARGUMENT... runs the command line in the controller's own image.
courier() { kubectl -n "$system" exec deployment/secret-courier -- secret-courier "$@"; }

controller_logs() { kubectl -n "$system" logs -l "$ours" --tail -1 --prefix; }

# pods NAMESPACE SELECTOR JSONPATH prints a field of each Pod.
pods() { kubectl -n "$1" get pods -l "$2" -o "jsonpath={.items[*]$3}"; }

# make_namespace NAME also waits for the ServiceAccount, without which no Pod is admitted.
make_namespace() {
	quietly kubectl create namespace "$1"
	quietly eventually "$1 has its ServiceAccount" kubectl -n "$1" get serviceaccount default
}

# put_source NAME VALUE makes a Secret in the controller's namespace, or changes its value.
put_source() {
	kubectl -n "$system" create secret generic "$1" --from-literal "token=$2" --dry-run=client -o yaml |
		quietly kubectl apply -f -
}

# put_login NAME USER:PASSWORD is put_source for a credential of the registry.
put_login() {
	kubectl -n "$system" create secret docker-registry "$1" --dry-run=client -o yaml \
		--docker-server "$REGISTRY" --docker-username "${2%:*}" --docker-password "${2#*:}" |
		quietly kubectl apply -f -
}

# revision NAMESPACE DEPLOYMENT goes up by one with each roll.
revision() {
	kubectl -n "$1" get deployment "$2" -o 'jsonpath={.metadata.annotations.deployment\.kubernetes\.io/revision}'
}

# edge_version NAMESPACE SECRET changes with any write to that copy.
edge_version() { edge -n "$1" get secret "$2" --ignore-not-found -o 'jsonpath={.metadata.resourceVersion}'; }

describe_failure() {
	set +e
	kubectl get pods,secretdeliveries -A -o wide
	kubectl get events -A --field-selector type=Warning,reason!=MissingClusterDNS | tail -n 30
	controller_logs | tail -n 60
}
