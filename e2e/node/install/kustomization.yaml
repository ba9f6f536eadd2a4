apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../config/default
components:
  - ../../../config/components/in-cluster
  - ../../../config/components/ha
