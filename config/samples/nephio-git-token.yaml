# A Git token for two new clusters, annotated as for Nephio's bootstrap-secret controller.
apiVersion: v1
kind: Secret
metadata:
  name: git-token
  namespace: default
  annotations:
    nephio.org/app: tobeinstalledonremotecluster
    nephio.org/cluster-name: edge01,edge02
    nephio.org/remote-namespace: config-management-system
type: kubernetes.io/basic-auth
stringData:
  username: nephio
  password: replace-me
