# A rollout's check of a registry credential. Apply it on each TARGET cluster, in the copy's namespace,
# and annotate the source with secret-courier.io/rollout-check: can-pull.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: can-pull
  labels:
    secret-courier.io/check: "true"
spec:
  # It runs only when a rollout makes a Job from it.
  suspend: true
  schedule: "@yearly"
  jobTemplate:
    spec:
      # A Pod that cannot pull keeps trying, so this is what fails the Job.
      activeDeadlineSeconds: 60
      backoffLimit: 0
      template:
        metadata:
          annotations:
            # Another pull secret must not make up for a bad one. Nor must the node's own credentials.
            secret-courier.io/default-pull-secret: "false"
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          imagePullSecrets:
            - name: regcred # the copy
          containers:
            - name: pull
              # Any small private image that has the program "true".
              image: registry.example.com/private/busybox:stable
              # A cached image would run without any credential.
              imagePullPolicy: Always
              command: ["true"]
