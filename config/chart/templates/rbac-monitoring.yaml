{{- if and .Values.monitoring.enabled (include "secret-courier.onHub" .) }}
# Prometheus scrapes as this account, which may only get /metrics. A ServiceMonitor
# takes a token from a Secret: naming a file is deprecated, and OpenShift refuses it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: secret-courier-metrics-reader
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "secret-courier.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
# Kubernetes fills in the token.
apiVersion: v1
kind: Secret
metadata:
  name: secret-courier-metrics-reader
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "secret-courier.labels" . | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: secret-courier-metrics-reader
type: kubernetes.io/service-account-token
{{- if not .Values.watchNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: secret-courier-monitoring
  labels:
    {{- include "secret-courier.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: secret-courier-metrics-reader
subjects:
  - kind: ServiceAccount
    name: secret-courier-metrics-reader
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
{{- end }}
