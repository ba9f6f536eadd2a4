#!/usr/bin/env bash
# Builds the Dockerfile with Buildah, runs the image, and compares it with the one that make dist writes.
# It pulls nothing: its Go image is busybox, with this machine's Go and its caches mounted at their own paths.
# It needs root, and Debian or a derivative.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
	echo "$1" >&2
	exit 1
}

[[ $(uname) == Linux && $EUID == 0 ]] || fail "Buildah needs root on Linux here: sudo env \"PATH=\$PATH\" make e2e-dockerfile"
PATH=$(hack/node/programs.sh):$PATH
if ! command -v buildah >/dev/null; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends --no-upgrade buildah ca-certificates >/dev/null
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
version=v0.0.0-dockerfile-test
platform=linux/$(go env GOARCH)

buildah() {
	BUILDAH_ISOLATION=chroot unshare --net --mount buildah --root "$work/storage" --runroot "$work/run" --storage-driver vfs "$@"
}

build_dockerfile() {
	local container files name mounts=()
	container=$(buildah from scratch)
	files=$(buildah mount "$container")
	install -D "$(command -v busybox)" "$files/bin/busybox"
	install -D -m 644 {,"$files"}/etc/ssl/certs/ca-certificates.crt
	install -d -m 1777 "$files/tmp"
	chroot "$files" /bin/busybox --install -s /bin
	for name in GOROOT GOMODCACHE GOCACHE; do
		buildah config --env "$name=$(go env $name)" "$container"
		mounts+=(--volume "$(go env $name):$(go env $name)")
	done
	buildah config --env "PATH=$(go env GOROOT)/bin:/bin" --env GOPROXY=off --env "GOFLAGS=$(go env GOFLAGS)" "$container"
	buildah commit --quiet "$container" localhost/go:local
	buildah build --quiet --pull-never --network host --platform "$platform" "${mounts[@]}" \
		--build-arg GO_IMAGE=localhost/go:local --build-arg "VERSION=$version" --tag localhost/secret-courier .
}

# describe IMAGE prints its settings, its files, and the version that its binary reports.
describe() {
	local container files
	container=$(buildah from --quiet "$1")
	files=$(buildah mount "$container")
	buildah inspect --format '{{with .OCIv1.Config}}{{.User}} {{.Env}} {{.Entrypoint}} {{.Cmd}}
{{index .Labels "org.opencontainers.image.title"}} {{index .Labels "org.opencontainers.image.version"}}{{end}}' "$container"
	echo
	find "$files" -type f -printf '%M %U:%G %P\n' | sort
	chroot --userspec 65532:65532 "$files" /usr/local/bin/secret-courier version
}

go mod download
echo "Building the Dockerfile"
build_dockerfile >/dev/null
VERSION=$version PLATFORMS=$platform hack/dist.sh "$work/release" >/dev/null
describe localhost/secret-courier >"$work/Dockerfile"
describe "oci-archive:$work/release/secret-courier_${version}_image.tar" >"$work/dist"
diff -u "$work/Dockerfile" "$work/dist" || fail "The two images differ. Change the Dockerfile and hack/image/main.go together."
echo "Both images have:"
cat "$work/dist"
