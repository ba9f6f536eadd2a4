# This namespace's UID identifies the install on every copy. It alone lacks the
# app.kubernetes.io/name label, so that uninstalling by that label keeps it.
apiVersion: v1
kind: Namespace
metadata:
  name: secret-courier-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
