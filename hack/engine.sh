#!/usr/bin/env bash
# Stops the kind targets before anything is built, if they could not work.
docker info >/dev/null 2>&1 || podman info >/dev/null 2>&1 || {
	echo "kind needs a container engine, and neither docker info nor podman info succeeds." >&2
	echo "Start one, or use make demo and make test, which need none." >&2
	exit 1
}
