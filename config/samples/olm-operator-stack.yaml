# One operator stack's registry credential, for every present and future ServiceAccount in its namespace.
apiVersion: v1
kind: Secret
metadata:
  name: payments-operators-pull
  namespace: default
  annotations:
    secret-courier.io/clusters: edge01
    secret-courier.io/namespaces: payments-operators
    secret-courier.io/service-accounts: "*"
    secret-courier.io/replace-stuck-pods: "true"
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths":{"registry.example.com":{"username":"payments","password":"replace-me"}}}'
