# A registry credential for every GitLab workspace namespace of this same cluster.
# It needs the in-cluster component, and a grant: see docs/recipes.md.
# Whoever can create a namespace with such a name receives the Secret.
apiVersion: v1
kind: Namespace
metadata:
  name: gitlab-workspaces
---
apiVersion: v1
kind: Secret
metadata:
  name: workspace-registry
  namespace: gitlab-workspaces
  annotations:
    secret-courier.io/clusters: in-cluster
    secret-courier.io/namespaces: gl-rd-ns-*
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths":{"registry.example.com":{"username":"workspaces","password":"replace-me"}}}'
---
# What a pipeline needs for: secret-courier wait workspace-registry -n gitlab-workspaces --target in-cluster/NAMESPACE
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: workspace-registry-waiter
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [workspace-registry]
    verbs: [get]
