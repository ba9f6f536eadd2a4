# The least that Cluster API's contract asks of a control plane. The spec plays its provider.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: minimalcontrolplanes.controlplane.cluster.x-k8s.io
  labels:
    cluster.x-k8s.io/v1beta2: v1
spec:
  group: controlplane.cluster.x-k8s.io
  scope: Namespaced
  names: {kind: MinimalControlPlane, listKind: MinimalControlPlaneList, plural: minimalcontrolplanes, singular: minimalcontrolplane}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object}
            status:
              type: object
              properties:
                initialization:
                  type: object
                  properties:
                    controlPlaneInitialized: {type: boolean}
