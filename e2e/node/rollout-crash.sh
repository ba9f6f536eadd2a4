# shellcheck shell=bash
echo "With no check, a Deployment that crashes on a new value has it taken back"
# As before, the hub is the first wave and edge01 the second.

make_namespace backend
quietly edge create namespace backend
put_source api-token hush-api-good
# The soak is the default. It has to outlast the moments in which a crashing Pod is available.
quietly kubectl -n "$system" annotate secret api-token secret-courier.io/clusters=in-cluster,edge01 \
	secret-courier.io/namespaces=backend secret-courier.io/restart=true \
	secret-courier.io/rollout=1 secret-courier.io/rollout-timeout=15s
check "the first version goes everywhere" courier wait api-token --timeout 2m
quietly kubectl -n backend apply -f api.yaml
eventually "the Deployment serves" prints serving kubectl -n backend logs deployment/api
untouched=$(edge_version backend api-token)
before=$(revision backend api)

put_source api-token hush-api-bad
eventually "its new Pod crashes on the new value" prints '*1*' pods backend app=api '.status.containerStatuses[*].lastState.terminated.exitCode'
check "wait exits 1, and names the cluster and the Deployment" \
	fails '*RolledBack*in-cluster*Deployment backend/api*' courier wait api-token --timeout 2m
eventually "the Deployment is rolled again" prints $((before + 2)) revision backend api
check "that roll finishes" kubectl -n backend rollout status deployment/api --timeout 2m
eventually "its one Pod has never crashed" prints 0 pods backend app=api '.status.containerStatuses[*].restartCount'
eventually "and it serves" prints serving kubectl -n backend logs deployment/api
check "the second wave's copy was never written" prints "$untouched" edge_version backend api-token
