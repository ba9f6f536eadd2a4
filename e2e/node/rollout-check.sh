# shellcheck shell=bash
echo "A wrong registry password fails its check in the first wave, and goes no further"
# The first wave is the hub, whose kubelet runs the check. The second is edge01, which
# has no kubelet or Job controller: there, this script sets the status of the Job.
#
# The namespace operators has a valid default pull secret, which must not hide the wrong one.

# apply_check DEADLINE KUBECTL applies the shipped sample with our image.
apply_check() {
	sed -e "s|image: .*|image: $REGISTRY/private/app:v1|" -e "s/activeDeadlineSeconds: .*/activeDeadlineSeconds: $1/" \
		../../config/samples/check-can-pull.yaml | quietly "$2" -n operators apply -f -
}

# login_on KUBECTL prints the USER:PASSWORD in that cluster's copy.
login_on() {
	"$1" -n operators get secret regcred -o 'go-template={{index .data ".dockerconfigjson" | base64decode}}' |
		sed -E 's/.*"auth":"([^"]*)".*/\1/' | base64 --decode
}

# jobs_on KUBECTL
jobs_on() { "$1" -n operators get jobs -o 'jsonpath={.items[*].metadata.name}'; }

pass_job_on_edge() {
	local now
	now=$(date --utc +%FT%TZ)
	quietly edge -n operators patch job "$(jobs_on edge)" --subresource status --type merge --patch "
status:
  startTime: '$now'
  completionTime: '$now'
  conditions: [{type: SuccessCriteriaMet, status: 'True'}, {type: Complete, status: 'True'}]"
}

for sample in ../../config/samples/check-*.yaml; do
	check "the API server accepts ${sample##*/}" kubectl apply --dry-run=server -f "$sample"
done

quietly edge create namespace operators
apply_check 10 kubectl
apply_check 60 edge
put_login regcred "$REGISTRY_LOGIN"
quietly kubectl -n "$system" annotate secret regcred secret-courier.io/clusters=in-cluster,edge01 \
	secret-courier.io/namespaces=operators secret-courier.io/rollout=1 secret-courier.io/rollout-soak=1s \
	secret-courier.io/rollout-check=can-pull
check "the first version goes everywhere" courier wait regcred --timeout 2m
check "edge01 has it" prints "$REGISTRY_LOGIN" login_on edge
untouched=$(edge_version operators regcred)

wrong=${REGISTRY_LOGIN%:*}:hush-wrong
put_login regcred "$wrong"
eventually "the first wave gets the wrong password" prints "$wrong" login_on kubectl
eventually "and a Job to check it" prints 'can-pull-v2-*' jobs_on kubectl
failed=$(jobs_on kubectl)
check "wait exits 1, and names the cluster and the Job" \
	fails "*RolledBack*in-cluster*Job operators/$failed*" courier wait regcred --timeout 2m
check "it was the registry that refused the Job's Pod" \
	prints "*pod/$failed-*401 Unauthorized*" kubectl -n operators get events --field-selector reason=Failed
eventually "the first wave has the old credential again" prints "$REGISTRY_LOGIN" login_on kubectl
check "the second wave's copy was never written" prints "$untouched" edge_version operators regcred
check "nor was it checked" prints '' jobs_on edge

# Only a check that fails waits for its deadline, so this one can be generous.
apply_check 60 kubectl
put_login regcred "$REGISTRY_NEXT_LOGIN"
eventually "a right credential reaches the second wave" prints "$REGISTRY_NEXT_LOGIN" login_on edge
check "the kubelet pulled with it first" prints Succeeded pods operators "job-name,job-name!=$failed" .status.phase
eventually "the second wave gets a Job too" prints 'can-pull-v3-*' jobs_on edge
pass_job_on_edge
check "once that has passed, wait exits 0" courier wait regcred --timeout 2m
check "the first wave has kept the new credential" prints "$REGISTRY_NEXT_LOGIN" login_on kubectl
eventually "the Job that passed is gone, and the failed one stays" prints "$failed" jobs_on kubectl
