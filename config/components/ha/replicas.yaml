apiVersion: apps/v1
kind: Deployment
metadata:
  name: secret-courier
  namespace: secret-courier-system
spec:
  replicas: 2
  template:
    spec:
      # A preference, so that a hub with one node runs both.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: secret-courier
