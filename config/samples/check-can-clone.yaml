# A rollout's check of a Git token with the keys username and password. Apply it on each TARGET cluster, in the
# copy's namespace, and annotate the source with secret-courier.io/rollout-check: can-clone.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: can-clone
  labels:
    secret-courier.io/check: "true"
spec:
  # It runs only when a rollout makes a Job from it.
  suspend: true
  schedule: "@yearly"
  jobTemplate:
    spec:
      activeDeadlineSeconds: 120
      backoffLimit: 1
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          containers:
            - name: git
              # Any image that has git and a shell.
              image: registry.example.com/tools/git:stable
              command:
                - sh
                - -c
                - |
                  # git would drop a trailing newline or carriage return, and pass a token that fails in other clients.
                  if [ "$(printf %s "$username$password" | tr '\r' '\n' | wc -l)" -gt 0 ]; then
                    echo "The username or password has a line break in it." >&2
                    exit 1
                  fi
                  # The helper keeps the token out of the URL, and so out of the log.
                  helper='!f() { printf "username=%s\npassword=%s\n" "$username" "$password"; }; f'
                  # The repository has to be private, or any token would pass.
                  git -c "credential.helper=$helper" ls-remote https://git.example.com/fleet/config.git HEAD
              envFrom:
                - secretRef:
                    name: git-token # the copy
