# shellcheck shell=bash
echo "With a default pull secret, the very first Pod pulls"

# operator_events REASON prints the kind of object that each such event is about.
operator_events() {
	kubectl -n operators get events --field-selector "reason=$1" -o 'jsonpath={.items[*].involvedObject.kind}'
}

make_namespace operators
quietly kubectl apply -f ../../config/default-pull-secret/v1beta1.yaml
put_login operators-pull "$REGISTRY_LOGIN"
# Evictions are allowed, so that their absence says something.
quietly kubectl -n "$system" annotate secret operators-pull secret-courier.io/clusters=in-cluster \
	secret-courier.io/namespaces=operators secret-courier.io/default-pull-secret=true secret-courier.io/replace-stuck-pods=true
eventually "the source's status is Ready" kubectl -n "$system" wait secretdelivery/operators-pull --for condition=Ready --timeout 5s
# The API server takes up a new policy within a second, and has no status that says so.
eventually "the policy is in force" prints operators-pull \
	kubectl -n operators run probe --image none --dry-run=server -o 'jsonpath={.spec.imagePullSecrets[*].name}'

applied=$(sed "s/REGISTRY/$REGISTRY/" operator.yaml |
	kubectl -n operators apply -f - -o 'jsonpath={.items[0].metadata.resourceVersion}')
eventually "a Deployment that comes with its ServiceAccount is Ready" \
	prints 1 kubectl -n operators get deployment operator -o 'jsonpath={.status.readyReplicas}'
check "its Pod has the pull secret" prints operators-pull pods operators app=operator '.spec.imagePullSecrets[*].name'
# The kubelet records its events in order, so any failure would be there by now.
eventually "one container has started" prints Pod operator_events Started
check "no pull failed" prints '' operator_events Failed
eventually "that Pod is the only one ever made" prints ReplicaSet operator_events SuccessfulCreate
check "the ServiceAccount was not edited" \
	prints "$applied" kubectl -n operators get serviceaccount operator -o 'jsonpath={.metadata.resourceVersion}'
check "nor was the Deployment" prints 1 kubectl -n operators get deployment operator -o 'jsonpath={.metadata.generation}'
