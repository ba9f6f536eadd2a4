# A function whose build needs a token that its runtime must not see.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
  labels:
    created-by: kubeless
spec:
  selector:
    matchLabels:
      function: hello
  template:
    metadata:
      labels:
        function: hello
    spec:
      terminationGracePeriodSeconds: 1
      initContainers:
        - name: compile
          image: localhost/busybox:local
          command: [cp, /var/run/secrets/kubeless.io/github-token/token, /build/built-with]
          volumeMounts:
            - name: build
              mountPath: /build
      containers:
        - name: runtime
          image: localhost/busybox:local
          volumeMounts:
            - name: build
              mountPath: /build
      volumes:
        - name: build
          emptyDir: {}
