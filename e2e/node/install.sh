# shellcheck shell=bash
echo "The release files alone install a controller that runs"

controller_status() {
	local pid
	pid=$(busybox pidof secret-courier) && grep "^$1:" "/proc/${pid%% *}/status"
}

# scrape [SERVICE-ACCOUNT] prints the status code of /metrics.
scrape() {
	local addresses header=()
	read -ra addresses <<<"$(pods "$system" "$ours" .status.podIP)"
	[[ -z ${1:-} ]] || header=(--header "Authorization: Bearer $(kubectl create token "$1")")
	curl --silent --insecure --max-time 10 --output /dev/null --write-out '%{http_code}' "${header[@]}" "https://${addresses[0]}:8443/metrics"
}

ready_replicas() { kubectl -n "$system" get deployment secret-courier -o 'jsonpath={.status.readyReplicas}'; }

check "the files match their checksums" env -C "$RELEASE" sha256sum --check --strict checksums.txt
check "the SBOM lists what the binary is built from" grep -q 'pkg:golang/k8s.io/client-go@' "$RELEASE"/*.spdx.json
check "the image is pushed" ../../hack/push.sh "$RELEASE"
pushed=$REPOSITORY:$VERSION@$(crane digest "$REPOSITORY:$VERSION")

quietly kubectl apply -f "$RELEASE/install.yaml"
eventually "the controller is ready in a restricted namespace" prints 1 ready_replicas
check "install.yaml names the pushed image by its digest" prints "$pushed" pods "$system" "$ours" '.spec.containers[0].image'
check "the controller is not root" prints 'Uid:?65532*' controller_status Uid
check "it reports the version that it was built as" prints "*$VERSION*" courier version

# install.yaml has no options, so the rights that the later parts need come from the packaged chart.
helm template secret-courier "$chart" -n "$system" --set inCluster.enabled=true --show-only templates/rbac-in-cluster.yaml >"$in_cluster_rights"
quietly kubectl apply -f "$in_cluster_rights"
quietly kubectl -n "$system" scale deployment secret-courier --replicas 2
eventually "a second replica is ready" prints 2 ready_replicas

quietly kubectl create serviceaccount stranger
quietly kubectl create serviceaccount scraper
quietly kubectl create clusterrolebinding scraper --clusterrole secret-courier-metrics-reader --serviceaccount default:scraper
eventually "the metrics reader may scrape it" prints 200 scrape scraper
check "another ServiceAccount may not" prints 403 scrape stranger
check "nor may a client with no token" prints 401 scrape
