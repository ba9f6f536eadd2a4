# shellcheck shell=bash
echo "The Pod delivers to another cluster"

edge_token() {
	edge -n config-management-system get secret git-token -o 'go-template={{.data.token | base64decode}}'
}

quietly edge create namespace config-management-system
quietly kubectl -n "$system" create secret generic edge01 --from-file "value=$EDGE_KUBECONFIG"
quietly kubectl -n "$system" label secret edge01 secret-courier.io/cluster=edge01
put_source git-token hush-git-1
quietly kubectl -n "$system" annotate secret git-token nephio.org/app=tobeinstalledonremotecluster \
	nephio.org/cluster-name=edge01 nephio.org/remote-namespace=config-management-system secret-courier.io/on-delete=delete
eventually "the copy arrives" prints hush-git-1 edge_token
eventually "its status is Ready" kubectl -n "$system" wait secretdelivery/git-token --for condition=Ready --timeout 5s

# The holder is the Pod's name, an underscore and a random suffix.
leader=$(kubectl -n "$system" get lease secret-courier -o 'jsonpath={.spec.holderIdentity}')
quietly kubectl -n "$system" delete pod "${leader%_*}"
put_source git-token hush-git-2
eventually "with the leader gone, another replica delivers a new value" prints hush-git-2 edge_token
