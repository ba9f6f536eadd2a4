apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: secret-courier-cluster-kind-karmada
  labels:
    app.kubernetes.io/name: secret-courier
rules:
  # To find the clusters of Karmada.
  - apiGroups: [cluster.karmada.io]
    resources: [clusters]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: secret-courier-cluster-kind-karmada
  labels:
    app.kubernetes.io/name: secret-courier
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: secret-courier-cluster-kind-karmada
subjects:
  - kind: ServiceAccount
    name: secret-courier
    namespace: secret-courier-system
