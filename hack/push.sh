#!/usr/bin/env bash
# Pushes a release's image to the place that its chart and install.yaml name, and prints that name.
# It uses the logins of docker login, podman login and crane auth login.
#
# usage: push.sh [DIRECTORY]    default: dist/
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
release=${1:-$root/dist}
again="make dist REPOSITORY=registry.example/secret-courier"

fail() {
	printf '%s\n' "$@" >&2
	exit 1
}

[[ -f $release/install.yaml ]] || fail "Found no release in $release. Write one first: $again"
image=$(sed -n 's/^ *image: //p' "$release/install.yaml")
tag=${image%@*}
repository=${tag%:*}
registry=${repository%%/*}
archive=$release/secret-courier_${tag##*:}_image.tar

[[ $image == *@* && -f $archive ]] || fail "$release has no image. Run make dist again, with a Linux platform in PLATFORMS."
# crane would take a name with no registry for one on Docker Hub, which nobody asked for.
[[ $repository == */* && ($registry == *[.:]* || $registry == localhost) ]] ||
	fail "The release names $repository, which has no registry. Write it again with yours: $again"
# make passes these on, and to ignore them would send the image somewhere else than was asked.
[[ ${REPOSITORY:-$repository}:${VERSION:-${tag##*:}} == "$tag" ]] ||
	fail "The release names $tag, and can be pushed only there. Give REPOSITORY and VERSION to make dist too."

packagers=$("$root/hack/need.sh" packagers crane)
layout=$(mktemp -d)
trap 'rm -rf "$layout"' EXIT
tar -xf "$archive" -C "$layout"
grep -qF "\"${image#*@}\"" "$layout/index.json" || fail "$archive is not the image that install.yaml names. Run make dist again."
"$packagers/crane" push "$layout" "$tag" >/dev/null ||
	fail "Could not push to $repository. If the registry wants a login, run docker login $registry, or:" \
		"  $packagers/crane auth login $registry --username NAME --password-stdin"
echo "$image"
