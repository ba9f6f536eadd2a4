# The image is a local name: override it in an overlay (docs/install.md).
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - ../crd
  - rbac.yaml
  - deployment.yaml
