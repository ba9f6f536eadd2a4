# An application whose image is in the registry that wants a password.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  selector:
    matchLabels:
      app: app
  template:
    metadata:
      labels:
        app: app
    spec:
      containers:
        - name: app
          image: REGISTRY/private/app:v1
          # A cached image would run without any credential.
          imagePullPolicy: Always
