apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: secret-courier-watch
  namespace: secret-courier-system
  labels:
    app.kubernetes.io/name: secret-courier
rules:
  # Sources and credentials are only ever read.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch]
  # In a Role, this covers only the Role's own Namespace, for its consent and its grants.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # To report on deliveries.
  - apiGroups: [secret-courier.io]
    resources: [secretdeliveries, clusterdeliveries]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: secret-courier-watch
  namespace: secret-courier-system
  labels:
    app.kubernetes.io/name: secret-courier
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: secret-courier-watch
subjects:
  - kind: ServiceAccount
    name: secret-courier
    namespace: secret-courier-system
---
# No Role is aggregated into view. Bind this one to whoever may see how the deliveries are doing.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: secret-courier-view
  namespace: secret-courier-system
  labels:
    app.kubernetes.io/name: secret-courier
rules:
  # For people, to whom you bind it yourself. The controller does not have this role.
  - apiGroups: [secret-courier.io]
    resources: [secretdeliveries, clusterdeliveries]
    verbs: [get, list, watch]
  # In the controller's namespace, these say which namespaces it reads, and whether it is running.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [secret-courier]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [secret-courier, secret-courier-status]
    verbs: [get]
