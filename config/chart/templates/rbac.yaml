apiVersion: v1
kind: ServiceAccount
metadata:
  name: secret-courier
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "secret-courier.labels" . | nindent 4 }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- if include "secret-courier.onHub" . }}
{{- include "secret-courier.boundRole" (list . .Release.Namespace "secret-courier") }}
  # Leader election. With --shards, each shard and each replica has a Lease too, so RBAC cannot name them.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, create, update, delete]
  # The controller describes itself to the command line in a ConfigMap, and each shard reports in others.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
  # The versions of the sources that have a rollout.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, patch, delete]
{{- if .Values.watchNamespaces }}
{{- range include "secret-courier.scopes" . | fromJsonArray }}
{{- include "secret-courier.boundRole" (list $ . "secret-courier-watch") }}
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
  - apiGroups: [secret-courier.io]
    resources: [secretdeliveries, clusterdeliveries]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
# No Role is aggregated into view. Bind this one to whoever may see how the deliveries are doing.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: secret-courier-view
  namespace: {{ quote . }}
  labels:
    {{- include "secret-courier.labels" $ | nindent 4 }}
rules:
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
{{- end }}
{{- else }}
{{- include "secret-courier.boundRole" (list . "" "secret-courier") }}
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
# Bind this to whatever scrapes the metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: secret-courier-metrics-reader
  labels:
    {{- include "secret-courier.labels" . | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
# Whoever may view a namespace may see how its deliveries are doing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: secret-courier-view
  labels:
    {{- include "secret-courier.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [secret-courier.io]
    resources: [secretdeliveries, clusterdeliveries]
    verbs: [get, list, watch]
  # Only these show whether the status objects are being kept up to date.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [secret-courier, secret-courier-status]
    verbs: [get]
{{- end }}
{{- end }}
