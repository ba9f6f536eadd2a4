#!/usr/bin/env bash
# Regenerates the files that are made from others. With --verify, it fails if that changes any.
set -euo pipefail
cd "$(dirname "$0")/.."

sums() {
	find config docs pkg -type f -exec cksum {} + | sort
}

before=$(sums)

.tools/bin/controller-gen object crd paths=./pkg/apis/... output:crd:dir=config/crd
# A chart can read nothing outside its own directory.
cp config/crd/secret-courier.io_*.yaml config/chart/files/crds/
cp config/monitoring/alerts.yaml config/monitoring/dashboard.json config/chart/files/
go run ./pkg/internal/reference

after=$(sums)
if [[ ${1:-} == --verify && $before != "$after" ]]; then
	echo "These files were out of date, and have been regenerated. Commit them." >&2
	comm -13 <(echo "$before") <(echo "$after") | cut -d ' ' -f 3- >&2
	exit 1
fi
