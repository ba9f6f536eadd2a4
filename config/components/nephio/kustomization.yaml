# Nephio's rule: a source in any namespace may reach any cluster.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: Deployment
      name: secret-courier
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --single-tenant
