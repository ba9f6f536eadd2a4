# shellcheck shell=bash
echo "An init container reads its mounted token, and again after a rotation"

runtime() { kubectl -n functions exec deployment/hello -c runtime -- "$@"; }

make_namespace functions
quietly kubectl -n functions apply -f function.yaml
eventually "the build fails without the token" \
	prints '*No such file*' kubectl -n functions logs deployment/hello -c compile

put_source github-token hush-github-1
quietly kubectl -n "$system" annotate secret github-token secret-courier.io/clusters=in-cluster \
	secret-courier.io/namespaces=functions secret-courier.io/mount-selector=created-by=kubeless \
	secret-courier.io/mount-containers=compile secret-courier.io/mount-root=/var/run/secrets/kubeless.io \
	secret-courier.io/restart=true
eventually "the build reads the token" prints hush-github-1 runtime cat /build/built-with
check "the runtime container does not have it" runtime test ! -e /var/run/secrets/kubeless.io

before=$(revision functions hello)
put_source github-token hush-github-2
eventually "a rotation builds it again with the new value" prints hush-github-2 runtime cat /build/built-with
eventually "the source's status is Ready" kubectl -n "$system" wait secretdelivery/github-token --for condition=Ready --timeout 5s
check "the rotation rolled it once" prints $((before + 1)) revision functions hello
