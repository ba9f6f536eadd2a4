# The rights of pull-request-gate.sh, for sources and clusters in the namespace fleet. None of them reads a Secret.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pull-request-gate
  namespace: fleet
---
# Repeat this in each namespace that has the pipeline's sources, or clusters that they name or select.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pull-request-gate
  namespace: fleet
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: view
subjects:
  - kind: ServiceAccount
    name: pull-request-gate
    namespace: fleet
---
# The part of view that the gate needs in the controller's namespace: the controller's flags, and whether it is running.
# With a ClusterRoleBinding to view, neither this Role nor any RoleBinding is needed.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pull-request-gate
  namespace: secret-courier-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [secret-courier]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [secret-courier, secret-courier-status]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pull-request-gate
  namespace: secret-courier-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: pull-request-gate
subjects:
  - kind: ServiceAccount
    name: pull-request-gate
    namespace: fleet
