# shellcheck shell=bash
# The daemons: a hub with one node, a workload cluster that is an API server alone,
# a registry that wants a password, and one that does not.

pki=$state/pki

# daemon NAME COMMAND...
daemon() {
	"${@:2}" >"$LOGS/$1.log" 2>&1 &
}

make_credentials() {
	# Told no version, kubeadm would ask the internet for one.
	local name common=(--cert-dir "$pki" --kubernetes-version "$(kubeadm version -o short)" --apiserver-advertise-address "$NODE_IP")
	kubeadm init phase certs all "${common[@]}"
	for name in super-admin kubelet controller-manager scheduler; do
		kubeadm init phase kubeconfig "$name" "${common[@]}" --apiserver-bind-port 443 --kubeconfig-dir "$state"
	done
	cp "$state/super-admin.conf" "$KUBECONFIG"
	sed "s/$NODE_IP:443/$NODE_IP:6443/" "$KUBECONFIG" >"$EDGE_KUBECONFIG"
}

# api_server NAME PORT [FLAG...]
api_server() {
	daemon "$1" kube-apiserver --secure-port "$2" --advertise-address "$NODE_IP" \
		--etcd-servers http://127.0.0.1:2379 --etcd-prefix "/$1" \
		--service-cluster-ip-range 10.96.0.0/24 --authorization-mode Node,RBAC \
		--client-ca-file "$pki/ca.crt" --tls-cert-file "$pki/apiserver.crt" --tls-private-key-file "$pki/apiserver.key" \
		--kubelet-client-certificate "$pki/apiserver-kubelet-client.crt" --kubelet-client-key "$pki/apiserver-kubelet-client.key" \
		--kubelet-preferred-address-types InternalIP --service-account-issuer "https://$1.test" \
		--service-account-key-file "$pki/sa.pub" --service-account-signing-key-file "$pki/sa.key" "${@:3}"
}

start_control_planes() {
	daemon etcd etcd --data-dir "$state/etcd"
	make_credentials >"$LOGS/kubeadm.log" 2>&1
	api_server hub 443 --feature-gates MutatingAdmissionPolicy=true --runtime-config admissionregistration.k8s.io/v1beta1=true
	api_server edge 6443
	eventually "the hub answers" kubectl get --raw /readyz
	# For kubectl logs and exec.
	kubectl create clusterrolebinding kubelet-api --clusterrole system:kubelet-api-admin --user kube-apiserver-kubelet-client >/dev/null
	daemon controller-manager kube-controller-manager --kubeconfig "$state/controller-manager.conf" \
		--leader-elect=false --secure-port 0 --use-service-account-credentials --kube-api-qps 200 --kube-api-burst 200 \
		--root-ca-file "$pki/ca.crt" --flex-volume-plugin-dir "$state/volume-plugins"
	daemon scheduler kube-scheduler --kubeconfig "$state/scheduler.conf" --leader-elect=false --secure-port 0
	eventually "the workload cluster answers" kubectl --kubeconfig "$EDGE_KUBECONFIG" get --raw /readyz
}

start_runtime() {
	mkdir "$state/cni"
	cp "$here/cni.conflist" "$state/cni"
	ln -s "$(dirname "$(command -v host-local)")" "$state/cni-plugins"
	daemon containerd containerd --config "$here/containerd.toml"
	eventually "containerd answers" ctr version
}

start_registries() {
	# The registry accepts bcrypt alone, and Debian always has Perl.
	perl -e 'for (@ARGV) { my ($user, $password) = split /:/; print "$user:", crypt($password, q($2b$04$) . "." x 22), "\n" }' \
		"$REGISTRY_LOGIN" "$REGISTRY_NEXT_LOGIN" >"$state/htpasswd"
	daemon registry docker-registry serve "$here/registry.yaml"
	daemon open-registry docker-registry serve "$here/open-registry.yaml"
	eventually "the open registry answers" curl --silent --fail "http://$OPEN_REGISTRY/v2/"
}

# No image can be pulled from outside, so the sandboxes and the workloads run one that is made from Debian's busybox.
load_busybox() {
	local files=$state/busybox
	install -D "$(command -v busybox)" "$files/bin/busybox"
	install -d -m 1777 "$files/tmp"
	chroot "$files" /bin/busybox --install -s /bin
	tar -cf "$files-layer.tar" -C "$files" bin tmp
	{
		crane append --new_layer "$files-layer.tar" --new_tag "$OPEN_REGISTRY/busybox"
		crane mutate "$OPEN_REGISTRY/busybox" --set-platform "linux/$(dpkg --print-architecture)" \
			--env PATH=/bin --cmd sleep,86400 --tag localhost/busybox:local --output "$files.tar"
		ctr --namespace k8s.io images import "$files.tar"
	} >"$LOGS/busybox.log" 2>&1
	eventually "the private registry takes an image" \
		ctr --namespace k8s.io images push --plain-http --user "$REGISTRY_LOGIN" "$REGISTRY/private/app:v1" localhost/busybox:local
}

start_kubelet() {
	daemon kubelet kubelet --config "$here/kubelet.yaml" --kubeconfig "$state/kubelet.conf" --node-ip "$NODE_IP" \
		--root-dir "$state/kubelet" --cert-dir "$state/kubelet/pki"
	eventually "the node is Ready" kubectl wait node/node --for condition=Ready --timeout 5s
}
