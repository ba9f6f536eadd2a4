# Other clusters trust this account's tokens. Give it no rights on the hub.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: secret-courier-remote
  namespace: secret-courier-system
  labels:
    app.kubernetes.io/name: secret-courier
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: secret-courier-hub-tokens
  namespace: secret-courier-system
  labels:
    app.kubernetes.io/name: secret-courier
rules:
  # To get the tokens that other clusters trust. That account has no rights on the hub.
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [secret-courier-remote]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: secret-courier-hub-tokens
  namespace: secret-courier-system
  labels:
    app.kubernetes.io/name: secret-courier
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: secret-courier-hub-tokens
subjects:
  - kind: ServiceAccount
    name: secret-courier
    namespace: secret-courier-system
