# Gives the controller Roles in one namespace, in place of its ClusterRoles. List it after the other options: once
# for the install, and once in an overlay for each namespace in --watch-namespaces. docs/install.md has the steps.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - target:
      kind: ClusterRole|ClusterRoleBinding
      name: secret-courier(-view|-metrics-reader|-monitoring)?
    patch: |
      $patch: delete
      apiVersion: v1
      kind: Any
      metadata: {name: any}
  # The objects of ocm and karmada are in no namespace, so those two keep their ClusterRoles.
  - target:
      kind: ClusterRole
      name: &options secret-courier-(in-cluster|in-cluster-configmaps|configmap-inputs|cluster-kind-(clusterprofile|rancher|kamaji|hypershift))
    patch: |
      - {op: replace, path: /kind, value: Role}
      - {op: add, path: /metadata/namespace, value: secret-courier-system}
  - target:
      kind: ClusterRoleBinding
      name: *options
    patch: |
      - {op: replace, path: /kind, value: RoleBinding}
      - {op: replace, path: /roleRef/kind, value: Role}
      - {op: add, path: /metadata/namespace, value: secret-courier-system}
