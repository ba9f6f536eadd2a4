# Lets the controller deliver to the hub itself, the cluster named in-cluster.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
