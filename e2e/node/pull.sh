# shellcheck shell=bash
echo "A Deployment that cannot pull becomes Ready"

make_namespace shop
sed "s/REGISTRY/$REGISTRY/" private-app.yaml | quietly kubectl -n shop apply -f -
eventually "the registry refuses its Pod" \
	prints '*401 Unauthorized*' kubectl -n shop get events --field-selector reason=Failed
stuck=$(pods shop app=app .metadata.name)

put_login registry "$REGISTRY_LOGIN"
quietly kubectl -n "$system" annotate secret registry secret-courier.io/clusters=in-cluster \
	secret-courier.io/namespaces=shop 'secret-courier.io/service-accounts=*' secret-courier.io/replace-stuck-pods=true
eventually "it is Ready once the pull secret is delivered and attached" \
	prints 1 kubectl -n shop get deployment app -o 'jsonpath={.status.readyReplicas}'
eventually "the stuck Pod is gone" prints '' kubectl -n shop get pod "$stuck" --ignore-not-found
check "its replacement has the pull secret" prints registry pods shop app=app '.spec.imagePullSecrets[*].name'
check "the Deployment was not edited" prints 1 kubectl -n shop get deployment app -o 'jsonpath={.metadata.generation}'
eventually "the source's status is Ready" kubectl -n "$system" wait secretdelivery/registry --for condition=Ready --timeout 5s
