image:
  # Where the image was pushed. A name with no registry is a local one.
  repository: secret-courier
  # Empty means the chart's appVersion, and in a packaged chart also the digest of
  # that release's image. Set it to run an image that you have built yourself.
  tag: ""
  # Always, IfNotPresent or Never.
  pullPolicy: IfNotPresent
# The Secrets to pull the image with, each as `name: NAME`.
imagePullSecrets: []

crd:
  # The CRDs, for status. Deliveries work without them. One that something else has
  # installed is left alone, with a warning.
  enabled: true

# The only namespaces of the hub that the controller reads, besides its own. Each
# must exist, and gets Roles in place of the ClusterRoles. Empty means the whole hub.
watchNamespaces: []

inCluster:
  # Rights to write Secrets and patch workloads on the hub itself, the cluster
  # named in-cluster. Without them the hub's Secrets are only read.
  enabled: false

inClusterConfigMaps:
  # Beside inCluster, rights to write ConfigMaps on the hub, for sources with
  # kind: ConfigMap.
  enabled: false

externalHub:
  # For a hub that runs no Pods, such as Karmada's API server. Install the chart
  # twice with the same values: on the hub with the part hub, and on the cluster
  # that runs the Pod with the part host. docs/install.md has the steps.
  part: ""
  # The namespace of the hub's part. That of the host's part may differ.
  namespace: secret-courier-system
  # The Secret on the host whose key kubeconfig reaches the hub.
  kubeconfigSecret: secret-courier-hub

hubTokens:
  # The ServiceAccount secret-courier-remote, and the right to get its tokens, for
  # registrations with `auth: hub-token`.
  enabled: false

configMapInputs:
  # The right to read the hub's ConfigMaps, for sources with `from: configmap/NAME`.
  enabled: false

# More inventories to find clusters in, each with the right to read it. Any of
# clusterprofile, rancher, ocm, karmada, kamaji and hypershift.
clusterKinds: []

# Inventories that you describe yourself, as under `kinds` in --cluster-kinds-file.
# The chart mounts that file, and adds the right to read each resource.
# A change restarts the controller. For example:
#   - name: hive
#     resource: clusterdeployments.hive.openshift.io
#     version: v1
#     ready: {field: "{.spec.installed}"}
#     secret: {name: "{.spec.clusterMetadata.adminKubeconfigSecretRef.name}"}
#     kubeconfig: {key: kubeconfig}
customClusterKinds: []

ha:
  # Two replicas and a disruption budget.
  enabled: false

shards:
  # Several replicas that share the clusters. With ha too, they have its disruption budget.
  enabled: false
  # The number of shards, from 2 to 64.
  count: 12
  # The number of replicas. Their shares are even if it divides count.
  replicas: 3

nephio:
  # --single-tenant: a source in any namespace may reach any cluster.
  enabled: false

monitoring:
  # A metrics Service, a ServiceMonitor, alerts and a Grafana dashboard. Needs the
  # Prometheus Operator's CRDs.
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

# The memory limit decides how many clusters are watched. With 20 small Secrets a cluster,
# the requests cover about 700 clusters, and the limit 1,300.
# docs/scale.md has the formula.
resources:
  requests:
    cpu: 250m
    memory: 256Mi
  limits:
    memory: 512Mi

# The container's environment variables, as in a Pod.
env: []
# Where the container takes more of those from.
envFrom: []
# As in a Pod. One can put a credential plugin where the controller finds it,
# with no need for an image of your own.
initContainers: []
# More volumes for the Pod.
extraVolumes: []
# More mounts for the controller's container.
extraVolumeMounts: []

# Annotations for the Pod.
podAnnotations: {}
# More labels for the Pod.
podLabels: {}
# Annotations for the controller's ServiceAccount, such as a cloud's workload identity.
serviceAccountAnnotations: {}
# The Pod's node selector.
nodeSelector:
  kubernetes.io/os: linux
# The Pod's tolerations.
tolerations: []
# The Pod's affinity.
affinity: {}
# The Pod's priority class.
priorityClassName: ""
