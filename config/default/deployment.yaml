apiVersion: apps/v1
kind: Deployment
metadata:
  name: secret-courier
  namespace: secret-courier-system
  labels:
    app.kubernetes.io/name: secret-courier
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: secret-courier
  template:
    metadata:
      labels:
        app.kubernetes.io/name: secret-courier
    spec:
      serviceAccountName: secret-courier
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: secret-courier
          image: secret-courier:dev
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --leader-elect
            - --metrics-bind-address=:8443
            - --metrics-secure
            - --health-probe-bind-address=:8081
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
          # With 20 small Secrets a cluster, the requests cover about 700 clusters, and the limit 1,300.
          # docs/scale.md has the formula.
          resources:
            requests:
              cpu: 250m
              memory: 256Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
