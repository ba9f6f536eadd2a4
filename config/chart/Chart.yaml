apiVersion: v2
name: secret-courier
description: Delivers annotated Secrets from a management cluster to the clusters that it manages
type: application
# `make dist` sets both versions when it packages the chart, and adds the image's digest as an annotation.
version: 0.0.0-dev
appVersion: dev
keywords: [secrets, multi-cluster, cluster-api, nephio]
