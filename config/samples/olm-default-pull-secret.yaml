# One operator stack's registry credential, for every new Pod in its namespace.
# The cluster needs the policy in config/default-pull-secret.
apiVersion: v1
kind: Secret
metadata:
  name: payments-operators-pull
  namespace: default
  annotations:
    secret-courier.io/clusters: edge01
    secret-courier.io/namespaces: payments-operators
    secret-courier.io/default-pull-secret: "true"
    # For Pods that are older than the copy.
    secret-courier.io/replace-stuck-pods: "true"
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths":{"registry.example.com":{"username":"payments","password":"replace-me"}}}'
