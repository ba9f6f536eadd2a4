image:
  # Where the image was pushed. A name with no registry is a local one.
  repository: secret-courier
  # Empty means the chart's appVersion, and in a packaged chart also the digest of
  # that release's image. Set it to run an image that you have built yourself.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The CRDs, for status. Deliveries work without them. One that something else has
# installed is left alone, with a warning.
crd:
  enabled: true

# The only namespaces of the hub that the controller reads, besides its own. Each
# must exist, and gets Roles in place of the ClusterRoles. Empty means the whole hub.
watchNamespaces: []

# Rights to write Secrets and patch workloads on the hub itself, the cluster
# named in-cluster. Without them the hub's Secrets are only read.
inCluster:
  enabled: false

# Beside inCluster, rights to write ConfigMaps on the hub, for sources with
# kind: ConfigMap.
inClusterConfigMaps:
  enabled: false

# For a hub that runs no Pods, such as Karmada's API server. Install the chart
# twice with the same values: on the hub with the part hub, and on the cluster
# that runs the Pod with the part host. docs/install.md has the steps.
externalHub:
  part: ""
  # The namespace of the hub's part. That of the host's part may differ.
  namespace: secret-courier-system
  # The Secret on the host whose key kubeconfig reaches the hub.
  kubeconfigSecret: secret-courier-hub

# The ServiceAccount secret-courier-remote, and the right to get its tokens, for
# registrations with `auth: hub-token`.
hubTokens:
  enabled: false

# The right to read the hub's ConfigMaps, for sources with `from: configmap/NAME`.
configMapInputs:
  enabled: false

# More inventories to find clusters in, each with the right to read it. Any of
# clusterprofile, rancher, ocm, karmada, kamaji and hypershift.
clusterKinds: []

# Inventories that you describe yourself, as under `kinds` in --cluster-kinds-file.
# The chart mounts that file, and adds the right to read each resource. For example:
#   - name: hive
#     resource: clusterdeployments.hive.openshift.io
#     version: v1
#     ready: {field: "{.spec.installed}"}
#     secret: {name: "{.spec.clusterMetadata.adminKubeconfigSecretRef.name}"}
#     kubeconfig: {key: kubeconfig}
customClusterKinds: []

# Two replicas and a disruption budget.
ha:
  enabled: false

# Several replicas that share the clusters. Their shares are even if replicas
# divides count. With ha too, they have its disruption budget.
shards:
  enabled: false
  count: 12
  replicas: 3

# --single-tenant: a source in any namespace may reach any cluster.
nephio:
  enabled: false

# A metrics Service, a ServiceMonitor, alerts and a Grafana dashboard. Needs the
# Prometheus Operator's CRDs.
monitoring:
  enabled: false
  # Labels by which your Prometheus selects ServiceMonitors and PrometheusRules.
  labels: {}
  # The ServiceMonitor's tlsConfig. Empty skips verification, which the default,
  # self-signed certificate needs.
  tlsConfig: {}

metrics:
  # A kubernetes.io/tls Secret to serve /metrics with.
  certificateSecret: ""

# Flags of `secret-courier run`, without the dashes. For example:
#   trusted-namespaces: [secret-courier-system, platform]
#   argocd-projects: [platform]
#   prune-delay: 30s
flags: {}

# With 20 small Secrets a cluster, the requests cover about 700 clusters, and the limit 1,300.
# docs/performance.md has the formula.
resources:
  requests:
    cpu: 250m
    memory: 256Mi
  limits:
    memory: 512Mi

# As in a Pod. With these, an init container can put a credential plugin where
# the controller finds it, with no need for an image of your own.
env: []
envFrom: []
initContainers: []
extraVolumes: []
extraVolumeMounts: []

podAnnotations: {}
podLabels: {}
serviceAccountAnnotations: {}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
priorityClassName: ""
