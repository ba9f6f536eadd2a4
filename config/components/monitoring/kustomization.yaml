# Scraping, alerts and a dashboard. Needs the Prometheus Operator's CRDs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - service.yaml
  - ../../monitoring
