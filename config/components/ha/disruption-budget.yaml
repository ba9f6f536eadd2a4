apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: secret-courier
  namespace: secret-courier-system
  labels:
    app.kubernetes.io/name: secret-courier
spec:
  maxUnavailable: 1
  # A broken replica must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: secret-courier
