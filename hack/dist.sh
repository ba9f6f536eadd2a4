#!/usr/bin/env bash
# Writes a release: an archive and an SBOM per platform, the image for the Linux platforms, the Helm
# chart and install.yaml that name that image, and their checksums. It needs no Docker, and pulls no image.
#
# usage: dist.sh [NEW-DIRECTORY]    Without one, it replaces dist/.
#
#   VERSION     default: git describe
#   PLATFORMS   default: Linux and macOS, on amd64 and arm64
#   REPOSITORY  where the image will be pushed; its tag is VERSION
set -euo pipefail

fail() {
	echo "$1" >&2
	exit 1
}

destination=${1:-}
[[ ! -e $destination ]] || fail "$destination exists already. Name a new directory."
[[ -z $destination || $destination == /* ]] || destination=$PWD/$destination
cd "$(dirname "$0")/.."

version=${VERSION:-$(git describe --tags --always --dirty)}
platforms=${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}
repository=${REPOSITORY:-secret-courier}

[[ $version =~ ^[A-Za-z0-9][A-Za-z0-9.-]*$ ]] ||
	fail "VERSION=$version cannot tag both an image and a chart. Use letters, digits, dots and dashes."
part='[a-z0-9]+([._-]+[a-z0-9]+)*'
[[ $repository =~ ^($part(:[0-9]+)?/)?$part(/$part)*$ ]] ||
	fail "REPOSITORY=$repository is not a repository. Write it in lower case, with no scheme or tag, as in registry.example/secret-courier."
seen=' '
for platform in ${platforms//,/ }; do
	[[ $platform =~ ^[a-z0-9]+/[a-z0-9]+$ && $seen != *" $platform "* ]] ||
		fail "PLATFORMS cannot take $platform. Name each platform once, as in PLATFORMS=\"linux/amd64 linux/arm64\"."
	seen="$seen$platform "
done

checkers=$(hack/need.sh checkers helm kustomize)
packagers=$(hack/need.sh packagers syft)
PATH=$checkers:$packagers:$PATH
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
out=$stage/dist
linux_binaries=()
digest=

# binary OS ARCH builds with the flags of make build, so that the two share Go's cache.
binary() {
	local directory=$stage/$1_$2 name=$out/secret-courier_${version}_$1_$2
	echo "Building $version for $1/$2"
	CGO_ENABLED=0 GOOS=$1 GOARCH=$2 go build \
		-ldflags "-s -w -X github.com/secret-courier/secret-courier/pkg/cli.version=$version" \
		-o "$directory/secret-courier" ./cmd/secret-courier
	tar -czf "$name.tar.gz" -C "$directory" secret-courier
	# The image holds this very binary, so one SBOM describes both.
	SYFT_CHECK_FOR_APP_UPDATE=false syft scan "file:$directory/secret-courier" \
		--source-name secret-courier --source-version "$version" --output "spdx-json=$name.spdx.json"
	[[ $1 != linux ]] || linux_binaries+=("$2=$directory/secret-courier")
}

image() {
	if ((${#linux_binaries[@]} == 0)); then
		echo "PLATFORMS has no Linux platform, so there is no image. The chart and install.yaml name one by its tag alone." >&2
		return
	fi
	digest=$(go -C hack/image run . "$out/secret-courier_${version}_image.tar" "$version" "${linux_binaries[@]}")
}

chart() {
	# Helm insists on a semantic version, which an untagged commit lacks.
	local semantic=${version#v}
	[[ $semantic =~ ^[0-9]+\.[0-9]+\.[0-9]+(-.+)?$ ]] || semantic=0.0.0-g$version
	sed "s|^  repository: .*|  repository: $repository|" config/chart/values.yaml >"$stage/config/chart/values.yaml"
	[[ -z $digest ]] || echo "annotations: {secret-courier.io/image-digest: '$digest'}" >>"$stage/config/chart/Chart.yaml"
	helm package "$stage/config/chart" --version "$semantic" --app-version "$version" --destination "$out" >/dev/null
}

manifest() {
	echo "images: [{name: secret-courier, newName: '$repository', newTag: '$version', digest: '$digest'}]" >>"$stage/config/default/kustomization.yaml"
	kustomize build "$stage/config/default" >"$out/install.yaml"
}

checksums() {
	local sum=(sha256sum)
	command -v sha256sum >/dev/null || sum=(shasum -a 256)
	(cd "$out" && "${sum[@]}" -- *) >"$stage/checksums.txt"
	mv "$stage/checksums.txt" "$out"
}

mkdir "$out"
cp -R config "$stage"
for platform in ${platforms//,/ }; do
	binary "${platform%/*}" "${platform#*/}"
done
image
chart
manifest
checksums
if [[ -z $destination ]]; then
	destination=dist
	rm -rf dist
fi
mv "$out" "$destination"
ls -1 "$destination"/*
echo "The chart and install.yaml name $repository:$version${digest:+@$digest}"
