#!/bin/sh
# Shows which clusters a pull request gives each Secret to and takes it from, and fails if the change is not safe to merge.
# Run it at the top of a checkout of the merged result, with a kubeconfig for the account in pull-request-gate.yaml:
#
#   pull-request-gate.sh origin/main secrets -n fleet
#
# The first argument is the branch that the request is for, the second the directory of manifests. The rest go to plan.
set -eu
base=$1 directory=$2
shift 2

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/before" "$work/empty"

# The request may add the directory, or delete it. A branch that has not been fetched is an error.
files=$(git ls-tree --name-only "$base" -- "$directory")
if [ -n "$files" ]; then
  git archive --output "$work/before.tar" "$base" -- "$directory"
  tar -xf "$work/before.tar" -C "$work/before"
fi
before=$work/before/$directory
[ -d "$before" ] || before=$work/empty
[ -d "$directory" ] || directory=$work/empty

secret-courier plan --status-only --strict --controller-namespace secret-courier-system -f "$directory" --base "$before" "$@"
