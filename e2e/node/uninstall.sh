# shellcheck shell=bash
echo "Uninstalling leaves every copy, and the next install knows them"

# Changes with any write to a copy on the hub, or to its wiring.
hub_copies() {
	local versions='jsonpath={.items[*].metadata.resourceVersion} '
	kubectl -n shop get secret/registry serviceaccount/default -o "$versions" &&
		kubectl -n functions get secret/github-token -o 'jsonpath={.metadata.resourceVersion} ' &&
		kubectl -n functions get deployment/hello -o 'jsonpath={.metadata.generation}'
}

edge_copy() { edge_version config-management-system git-token; }

# logs_lack REGEX
logs_lack() {
	local logs
	logs=$(controller_logs) && [[ -n $logs ]] && ! grep -iE "$1" <<<"$logs"
}

controller_is_gone() { prints '' pods "$system" "$ours" .metadata.name; }

check "the shipped rights were enough" logs_lack 'is forbidden|may not'
check "no value was logged" logs_lack "hush-|${REGISTRY_LOGIN#*:}|${REGISTRY_NEXT_LOGIN#*:}"

on_hub=$(hub_copies)
on_edge=$(edge_copy)
quietly kubectl delete -f "$RELEASE/install.yaml" -f "$in_cluster_rights" -l "$ours"
eventually "kubectl delete ends the controller" controller_is_gone
check "the copies and wiring on the hub are untouched" prints "$on_hub" hub_copies
check "so is the copy on the other cluster" prints "$on_edge" edge_copy

quietly kubectl -n "$system" delete secret git-token
quietly helm install secret-courier "$chart" -n "$system" --set inCluster.enabled=true --set flags.prune-delay=1s
eventually "installed by Helm, it removes the copy whose source went meanwhile" prints '' edge_copy
check "the chart names the pushed image by its digest" prints "$pushed" pods "$system" "$ours" '.spec.containers[0].image'
eventually "it finds the others in order" \
	kubectl -n "$system" wait secretdelivery/registry secretdelivery/github-token --for condition=Ready --timeout 5s

quietly helm uninstall secret-courier -n "$system"
eventually "helm uninstall ends the controller" controller_is_gone
check "the copies and wiring on the hub are still untouched" prints "$on_hub" hub_copies
