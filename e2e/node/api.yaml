# A server that starts, tries its token, and exits if that is wrong. With no readiness
# probe, it counts as available until then, and its old Pod is removed.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  selector:
    matchLabels:
      app: api
  template:
    metadata:
      labels:
        app: api
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: api
          image: localhost/busybox:local
          command: [sh, -c, 'sleep 2; test "$token" = hush-api-good && echo serving && exec sleep 86400']
          envFrom:
            - secretRef:
                name: api-token
