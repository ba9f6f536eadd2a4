# shellcheck shell=bash
echo "The image runs as a Pod from the shipped manifests"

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

quietly kubectl apply -k install
eventually "both replicas are ready in a restricted namespace" \
	prints 2 kubectl -n "$system" get deployment secret-courier -o 'jsonpath={.status.readyReplicas}'
check "the controller is not root" prints 'Uid:?65532*' controller_status Uid
check "it reports the version that it was built as" prints '*node-test*' courier version

quietly kubectl create serviceaccount stranger
quietly kubectl create serviceaccount scraper
quietly kubectl create clusterrolebinding scraper --clusterrole secret-courier-metrics-reader --serviceaccount default:scraper
eventually "the metrics reader may scrape it" prints 200 scrape scraper
check "another ServiceAccount may not" prints 403 scrape stranger
check "nor may a client with no token" prints 401 scrape
