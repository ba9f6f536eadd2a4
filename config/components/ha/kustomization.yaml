# Two replicas, of which one leads and the other stands by.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - disruption-budget.yaml
patches:
  - path: replicas.yaml
