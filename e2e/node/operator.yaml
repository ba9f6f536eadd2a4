# An operator as OLM installs one: a ServiceAccount of its own, and a private image.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: operator
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: operator
spec:
  selector:
    matchLabels:
      app: operator
  template:
    metadata:
      labels:
        app: operator
    spec:
      serviceAccountName: operator
      containers:
        - name: operator
          image: REGISTRY/private/app:v1
          # A cached image would run without any credential.
          imagePullPolicy: Always
