apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: secret-courier-in-cluster-configmaps
  labels:
    app.kubernetes.io/name: secret-courier
rules:
  # For copies on the hub that are ConfigMaps.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: secret-courier-in-cluster-configmaps
  labels:
    app.kubernetes.io/name: secret-courier
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: secret-courier-in-cluster-configmaps
subjects:
  - kind: ServiceAccount
    name: secret-courier
    namespace: secret-courier-system
