apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: secret-courier-configmap-inputs
  labels:
    app.kubernetes.io/name: secret-courier
rules:
  # For sources that take a ConfigMap as an input.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: secret-courier-configmap-inputs
  labels:
    app.kubernetes.io/name: secret-courier
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: secret-courier-configmap-inputs
subjects:
  - kind: ServiceAccount
    name: secret-courier
    namespace: secret-courier-system
