# A token for the build step of function Deployments, which the function itself never sees.
apiVersion: v1
kind: Secret
metadata:
  name: github-token
  namespace: default
  annotations:
    secret-courier.io/clusters: edge01
    secret-courier.io/namespaces: functions
    secret-courier.io/mount-selector: created-by=kubeless
    secret-courier.io/mount-containers: compile
    secret-courier.io/mount-root: /var/run/secrets/kubeless.io
stringData:
  token: replace-me
---
# The same Deployments' registry credential.
apiVersion: v1
kind: Secret
metadata:
  name: function-registry
  namespace: default
  annotations:
    secret-courier.io/clusters: edge01
    secret-courier.io/namespaces: functions
    secret-courier.io/pull-selector: created-by=kubeless
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths":{"registry.example.com":{"username":"functions","password":"replace-me"}}}'
