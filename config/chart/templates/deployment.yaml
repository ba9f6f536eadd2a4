{{- if include "secret-courier.onHost" . }}
{{- $volumes := .Values.extraVolumes | default list }}
{{- $mounts := .Values.extraVolumeMounts | default list }}
{{- with .Values.metrics.certificateSecret }}
{{- $volumes = append $volumes (dict "name" "metrics-certificate" "secret" (dict "secretName" .)) }}
{{- $mounts = append $mounts (dict "name" "metrics-certificate" "mountPath" "/etc/secret-courier/metrics" "readOnly" true) }}
{{- end }}
{{- $external := not (include "secret-courier.onHub" .) }}
{{- if $external }}
{{- $secret := .Values.externalHub.kubeconfigSecret | default "secret-courier-hub" }}
{{- $volumes = append $volumes (dict "name" "hub" "secret" (dict "secretName" $secret)) }}
{{- $mounts = append $mounts (dict "name" "hub" "mountPath" "/etc/secret-courier/hub" "readOnly" true) }}
{{- end }}
{{- $annotations := .Values.podAnnotations | default dict }}
{{- with .Values.customClusterKinds }}
{{- $volumes = append $volumes (dict "name" "cluster-kinds" "configMap" (dict "name" "secret-courier-custom-cluster-kinds")) }}
{{- $mounts = append $mounts (dict "name" "cluster-kinds" "mountPath" "/etc/secret-courier/cluster-kinds" "readOnly" true) }}
{{- /* The controller reads the file only when it starts. */}}
{{- $annotations = merge (dict "checksum/cluster-kinds" (toJson . | sha256sum)) $annotations }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: secret-courier
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "secret-courier.labels" . | nindent 4 }}
spec:
  replicas: {{ ternary .Values.shards.replicas (ternary 2 1 .Values.ha.enabled) .Values.shards.enabled }}
  selector:
    matchLabels:
      {{- include "secret-courier.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "secret-courier.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: secret-courier
      {{- if $external }}
      automountServiceAccountToken: false
      {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "initContainers" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if .Values.ha.enabled }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "secret-courier.selector" . | nindent 14 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: secret-courier
          {{- /* The digest is not a value, because --reuse-values would carry the last release's into an upgrade. */}}
          {{- $released := list .Chart.AppVersion (index .Chart.Annotations "secret-courier.io/image-digest") | compact | join "@" }}
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default $released }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --leader-elect
            - --metrics-bind-address=:8443
            - --metrics-secure
            - --health-probe-bind-address=:8081
            {{- if .Values.shards.enabled }}
            - --shards={{ .Values.shards.count }}
            {{- end }}
            {{- if .Values.nephio.enabled }}
            - --single-tenant
            {{- end }}
            {{- range .Values.clusterKinds }}
            - --cluster-kinds={{ . }}
            {{- end }}
            {{- if .Values.customClusterKinds }}
            - --cluster-kinds-file=/etc/secret-courier/cluster-kinds/kinds.yaml
            {{- end }}
            {{- if .Values.metrics.certificateSecret }}
            - --metrics-cert-dir=/etc/secret-courier/metrics
            {{- end }}
            {{- if $external }}
            - --kubeconfig=/etc/secret-courier/hub/kubeconfig
            - --controller-namespace={{ .Values.externalHub.namespace | default "secret-courier-system" }}
            {{- end }}
            {{- with .Values.watchNamespaces }}
            - --watch-namespaces={{ join "," . }}
            {{- end }}
            {{- range $name, $value := .Values.flags }}
            - {{ printf "--%s=%s" $name (include "secret-courier.flagValue" $value) | quote }}
            {{- end }}
          {{- with .Values.env }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.envFrom }}
          envFrom:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: 8443
            - name: health
              containerPort: 8081
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            initialDelaySeconds: 10
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with $mounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $volumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
