// Package config holds the manifests. Its tests keep the Helm chart and the
// kustomize install the same.
package config
