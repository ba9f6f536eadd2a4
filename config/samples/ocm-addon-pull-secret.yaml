# Open Cluster Management's pull secret, for every add-on namespace of the hub and of the clusters in namespace fleet.
# It needs the in-cluster component, and grants: see docs/recipes.md.
# Whoever can label a namespace on one of those clusters receives the Secret.
apiVersion: v1
kind: Namespace
metadata:
  name: open-cluster-management
---
apiVersion: v1
kind: Secret
metadata:
  name: open-cluster-management-image-pull-credentials
  namespace: open-cluster-management
  annotations:
    secret-courier.io/clusters: in-cluster
    secret-courier.io/cluster-selector: "*"
    secret-courier.io/cluster-namespaces: fleet
    secret-courier.io/namespace-selector: addon.open-cluster-management.io/namespace=true
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths":{"registry.example.com":{"username":"addons","password":"replace-me"}}}'
