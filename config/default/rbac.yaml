apiVersion: v1
kind: ServiceAccount
metadata:
  name: secret-courier
  namespace: secret-courier-system
  labels:
    app.kubernetes.io/name: secret-courier
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: secret-courier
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
  # A Namespace says which of its Secrets may be inputs, and who may use its clusters.
  # The UID of the controller's own identifies the install.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # To report on deliveries.
  - apiGroups: [secret-courier.io]
    resources: [secretdeliveries, clusterdeliveries]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # To check who asks for /metrics.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: secret-courier
  labels:
    app.kubernetes.io/name: secret-courier
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: secret-courier
subjects:
  - kind: ServiceAccount
    name: secret-courier
    namespace: secret-courier-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: secret-courier
  namespace: secret-courier-system
  labels:
    app.kubernetes.io/name: secret-courier
rules:
  # Leader election. With --shards, each shard and each replica has a Lease too, so RBAC cannot name them.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, create, update, delete]
  # The controller describes itself to the command line in a ConfigMap, and each shard reports in others.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
  # To store the versions of a source that has a rollout, and the certificates of one that has an overlap.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: secret-courier
  namespace: secret-courier-system
  labels:
    app.kubernetes.io/name: secret-courier
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: secret-courier
subjects:
  - kind: ServiceAccount
    name: secret-courier
    namespace: secret-courier-system
---
# Bind this to whatever scrapes the metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: secret-courier-metrics-reader
  labels:
    app.kubernetes.io/name: secret-courier
rules:
  # For a scraper. The controller does not have this role.
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
# Whoever may view a namespace may see how its deliveries are doing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: secret-courier-view
  labels:
    app.kubernetes.io/name: secret-courier
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  # For people, as a part of Kubernetes' view role. The controller does not have this role.
  - apiGroups: [secret-courier.io]
    resources: [secretdeliveries, clusterdeliveries]
    verbs: [get, list, watch]
  # Only these show whether the status objects are being kept up to date.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [secret-courier, secret-courier-status]
    verbs: [get]
