{{- if and .Values.inCluster.enabled (include "secret-courier.onHub" .) }}
{{- range include "secret-courier.scopes" . | fromJsonArray }}
{{- include "secret-courier.boundRole" (list $ . "secret-courier-in-cluster") }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, update, patch, delete]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, create]
  # To wire copies into what uses them.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list, watch, patch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, watch, patch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list, watch, patch]
  # For restart, on a cluster that has Argo Rollouts.
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get, list, watch, patch]
  # For default-pull-secret, which only checks that its policy is there.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingadmissionpolicies, mutatingadmissionpolicybindings]
    verbs: [list, watch]
  # For rollout-check.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, create, delete]
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list]
  # For replace-stuck-pods: find such Pods, see what would replace them, evict them.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
{{- end }}
{{- end }}
