# Delivers postgresql, a Secret that a Helm chart makes and may replace. Nothing is put on that Secret itself.
# The target namespace has to exist on the cluster.
apiVersion: v1
kind: Namespace
metadata:
  name: database-fleet
  annotations:
    secret-courier.io/allow-read: postgresql
---
apiVersion: v1
kind: Secret
metadata:
  name: database
  namespace: database-fleet
  annotations:
    secret-courier.io/clusters: edge01
    secret-courier.io/namespaces: shop
    secret-courier.io/from: postgresql
    secret-courier.io/keys: password
    secret-courier.io/restart: "true"
