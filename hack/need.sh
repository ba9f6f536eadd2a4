#!/usr/bin/env bash
# Prints the directory that holds some programs, and installs them under .tools
# first if need be.
#
#   servers           kube-apiserver, etcd and kubectl
#   all-servers       those, and kube-controller-manager
#   checkers NAME...  any of helm, kustomize, golangci-lint and actionlint
#   packagers NAME... any of crane and syft
#   sealers           sops, age-keygen and kubeseal
#   promtool          Prometheus' checker of alert rules
#
# This must run on a Mac as it comes: bash 3.2, and BSD's tools.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
kubernetes=1.34.3
helm=4.2.0
kustomize=5.8.1
golangci_lint=2.12.2
actionlint=1.7.12
crane=0.21.6
syft=1.44.0

fail() {
	printf '%s\n' "$@" >&2
	exit 1
}

# from_conda DIRECTORY PACKAGE... fails if there is no micromamba, or conda-forge
# lacks a package for this platform.
from_conda() {
	local directory=$root/.tools/$1
	shift
	if [[ "$(cat "$directory/.packages" 2>/dev/null)" != "$*" ]]; then
		command -v micromamba >/dev/null || return 1
		echo "Installing $* from conda-forge" >&2
		rm -rf "$directory"
		micromamba create --yes --quiet --prefix "$directory" --override-channels --channel conda-forge "$@" >&2 || return 1
		echo "$*" >"$directory/.packages"
	fi
	echo "$directory/bin"
}

conda_servers() {
	from_conda servers "kubernetes-server=$kubernetes" "kubernetes-client=$kubernetes" etcd
}

# first_missing DIRECTORY PROGRAM... prints nothing if all are there.
first_missing() {
	local directory=$1 program
	shift
	for program in "$@"; do
		[[ -x $directory/$program ]] || { echo "$program" && return; }
	done
}

servers() {
	local directory missing
	if [[ -n ${KUBEBUILDER_ASSETS:-} ]]; then
		missing=$(first_missing "$KUBEBUILDER_ASSETS" kube-apiserver etcd kubectl)
		[[ -z $missing ]] || fail "KUBEBUILDER_ASSETS is set, but $KUBEBUILDER_ASSETS has no $missing. Correct it, or unset it."
		cd "$KUBEBUILDER_ASSETS" && pwd
		return
	fi
	# Each test process asks again. Once setup-envtest has had to step in, conda-forge is not tried any more.
	for directory in "$root/.tools/envtest/k8s/${kubernetes%.*}".*; do
		if [[ -z $(first_missing "$directory" kube-apiserver etcd kubectl) ]]; then
			echo "$directory"
			return
		fi
	done
	conda_servers && return
	echo "Downloading kube-apiserver, etcd and kubectl with setup-envtest" >&2
	go -C "$root/hack/tools" tool setup-envtest use "${kubernetes%.*}.x" --bin-dir "$root/.tools/envtest" -p path && return
	fail "Found no kube-apiserver and etcd, and could not install them. Do one of these:" \
		"  - let setup-envtest reach its downloads" \
		"  - on Linux for amd64, install micromamba, which gets them from conda-forge" \
		"  - set KUBEBUILDER_ASSETS to a directory with kube-apiserver, etcd and kubectl"
}

all_servers() {
	if [[ -n ${KUBEBUILDER_ASSETS:-} && -x $KUBEBUILDER_ASSETS/kube-controller-manager ]]; then
		servers
		return
	fi
	conda_servers && return
	fail "Found no kube-controller-manager, which setup-envtest does not have. Do one of these:" \
		"  - on Linux for amd64, install micromamba, which gets it from conda-forge" \
		"  - set KUBEBUILDER_ASSETS to a directory with it, kube-apiserver, etcd and kubectl"
}

go_package() {
	case $1 in
	helm) echo "helm.sh/helm/v4/cmd/helm@v$helm" ;;
	kustomize) echo "sigs.k8s.io/kustomize/kustomize/v5@v$kustomize" ;;
	golangci-lint) echo "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci_lint" ;;
	actionlint) echo "github.com/rhysd/actionlint/cmd/actionlint@v$actionlint" ;;
	crane) echo "github.com/google/go-containerregistry/cmd/crane@v$crane" ;;
	syft) echo "github.com/anchore/syft/cmd/syft@v$syft" ;;
	*) fail "$1 is not a checker or a packager. They are helm, kustomize, golangci-lint, actionlint, crane and syft." ;;
	esac
}

# conda-forge's builds only save time: Go builds the same tools anywhere, in some minutes.
# from_conda_or_go GROUP 'PACKAGE...' PROGRAM...
from_conda_or_go() {
	local directory=$root/.tools/go-$1 program package
	if [[ ! -d $directory ]]; then
		# shellcheck disable=SC2086
		from_conda "$1" $2 && return
	fi
	shift 2
	for program in "$@"; do
		package=$(go_package "$program")
		if [[ "$(cat "$directory/.$program" 2>/dev/null)" != "$package" ]]; then
			echo "Building $package" >&2
			GOBIN=$directory go install "$package" >&2
			echo "$package" >"$directory/.$program"
		fi
	done
	echo "$directory"
}

checkers() {
	from_conda_or_go checkers "kubernetes-helm=$helm kustomize=$kustomize golangci-lint=$golangci_lint actionlint" "$@"
}

packagers() {
	from_conda_or_go packagers "crane=$crane syft=$syft" "$@"
}

sealers() {
	from_conda sealers go-sops=3.13.1 age=1.3.1 kubeseal=0.27.1 || fail "Could not install sops, age and kubeseal. Install micromamba, which gets them from conda-forge."
}

# conda-forge's Prometheus lacks promtool. Debian's is unpacked, not installed, so that no service starts.
promtool() {
	local directory=$root/.tools/promtool found
	local advice="Put it on the PATH. It comes with Prometheus; on a Mac, run: brew install prometheus"
	if found=$(type -P promtool); then
		dirname "$found"
		return
	fi
	if [[ ! -x "$directory/usr/bin/promtool" ]]; then
		command -v apt-get >/dev/null || fail "Found no promtool. $advice"
		echo "Unpacking promtool from the distribution's package" >&2
		mkdir -p "$directory/lists/partial"
		(
			cd "$directory"
			apt=(apt-get -qq -o "Dir::State::Lists=$directory/lists" -o "Dir::Cache=$directory" -o "APT::Sandbox::User=$(id -un)")
			"${apt[@]}" update && { "${apt[@]}" download promtool 2>/dev/null || "${apt[@]}" download prometheus; } &&
				dpkg-deb --extract ./*.deb .
		) >&2 || fail "Could not get promtool. $advice"
	fi
	echo "$directory/usr/bin"
}

case "${1:-}" in
servers | sealers | promtool) "$1" ;;
all-servers) all_servers ;;
checkers | packagers) "$@" ;;
*) fail "usage: $0 servers | all-servers | checkers NAME... | packagers NAME... | sealers | promtool" ;;
esac
