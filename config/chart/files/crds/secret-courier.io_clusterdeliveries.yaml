---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clusterdeliveries.secret-courier.io
spec:
  group: secret-courier.io
  names:
    kind: ClusterDelivery
    listKind: ClusterDeliveryList
    plural: clusterdeliveries
    singular: clusterdelivery
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.kind
      name: Kind
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.reachable
      name: Reachable
      type: boolean
    - jsonPath: .status.readyTargets
      name: Delivered
      type: integer
    - jsonPath: .status.targets
      name: Targets
      type: integer
    - jsonPath: .status.leftovers
      name: Leftovers
      type: integer
    - jsonPath: .status.since
      name: Since
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ClusterDelivery reports what one cluster holds. It is in the namespace of the cluster's
          registration. The controller writes it and takes no orders from it, except that it
          does not write the record of a Deregistered cluster again once that has been deleted.

          It does not say which version of a source is delivered, so a healthy rotation does not change it. For that, run
          secret-courier status --cluster CLUSTER.

          It has the cluster's name, or one derived from that if it is no valid name for an object. It outlasts the registration,
          as Deregistered, while the cluster may have copies. The hub's own is in the controller's namespace, while the hub has
          targets or leftovers. Whoever may view its namespace sees the cluster's labels and grants, and the names of the sources
          and target namespaces on it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          status:
            description: Status is the state of the cluster.
            properties:
              certificateExpiry:
                description: CertificateExpiry is the earliest end of a certificate
                  in the cluster's credentials.
                format: date-time
                type: string
              cluster:
                description: Cluster is the registration as namespace/name, or in-cluster.
                type: string
              displayName:
                description: DisplayName is what the cluster's manager shows in place
                  of its name, in lower case.
                type: string
              drained:
                description: Drained is set while a registration asks for the cluster
                  to be emptied.
                type: boolean
              expires:
                description: Expires is the earlier of CertificateExpiry and TokenExpiry,
                  with what ends then and how to renew it.
                properties:
                  credential:
                    description: Credential is token, client-certificate or certificate-authority.
                    type: string
                  renewal:
                    description: Renewal says how to renew it.
                    type: string
                  time:
                    description: Time is when it expires.
                    format: date-time
                    type: string
                required:
                - credential
                - renewal
                - time
                type: object
              fingerprints:
                description: Fingerprints tell the cluster from another that takes
                  its name. They are digests of its server's address, and of the public
                  keys of its CAs.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              grants:
                description: |-
                  Grants say which other namespaces of the hub may deliver to the cluster. They are the values of allow-from on its
                  registrations and of allow-clusters-from on their Namespace, each cut short at 1,024 characters.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              groups:
                description: |-
                  Groups lists the targets and the leftovers. A delivery that is merely under way shows only if it lasts 15 seconds. After a restart, the controller
                  reads this back to report on a cluster that it cannot reach, but never writes or deletes a copy because of it.
                items:
                  description: TargetGroup is some targets, or some leftovers, of
                    one source that are all in one state.
                  properties:
                    cause:
                      description: Cause is why leftovers have their fate.
                      type: string
                    fate:
                      description: 'Fate is set for leftovers: pending, held or kept.'
                      type: string
                    holds:
                      description: 'Holds says what is in those namespaces: a current
                        or a stale copy, none, or unknown.'
                      type: string
                    message:
                      description: Message is about the first of the namespaces. It
                        is absent if the problem is the cluster's.
                      type: string
                    name:
                      description: Name is the name of the copies. If they are ConfigMaps,
                        it has the form configmap/NAME.
                      type: string
                    namespaces:
                      description: Namespaces are the namespaces of the copies. A
                        * stands for any that a glob or selector matches.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    reason:
                      description: Reason says in one word why the targets are in
                        their state. It is absent for leftovers.
                      type: string
                    since:
                      description: Since is when Holds took its value. It is absent
                        if Holds is current.
                      format: date-time
                      type: string
                    source:
                      description: Source is the source as namespace/name.
                      type: string
                    sourceResourceVersion:
                      description: |-
                        SourceResourceVersion is the version of the source for which Holds is current. It is absent
                        if Reason is Delivered: that version is then the recordedResourceVersion of the SecretDelivery.
                      type: string
                    stamp:
                      description: Stamp has the annotations of the copies that decide
                        their fate once they are no longer wanted.
                      properties:
                        labelsFrom:
                          description: LabelsFrom lists, as kind/name, the registrations
                            that gave the cluster its labels.
                          type: string
                        onDelete:
                          description: OnDelete is what becomes of the copies when
                            their source is deleted.
                          type: string
                        selector:
                          description: Selector is the cluster selector that chose
                            the cluster.
                          type: string
                      type: object
                  required:
                  - holds
                  - name
                  - namespaces
                  - source
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              install:
                description: Install is the UID of the namespace of the controller
                  that wrote this.
                type: string
              kind:
                description: 'Kind is how the cluster is registered: cluster-api,
                  kubeconfig, argocd, hub, or the name of an inventory.'
                type: string
              labels:
                additionalProperties:
                  type: string
                description: Labels are those that cluster selectors see.
                type: object
                x-kubernetes-map-type: atomic
              lastContact:
                description: LastContact is the last time at which an unreachable
                  cluster is known to have answered.
                format: date-time
                type: string
              leftovers:
                description: Leftovers counts the copies that no source is delivering.
                type: integer
              listed:
                description: Listed is set if Groups has every copy that was on the
                  cluster when it was last seen.
                type: boolean
              message:
                description: Message names the cause and the fix.
                type: string
              omitted:
                description: Omitted counts the targets and leftovers for which there
                  is no room in Groups.
                type: integer
              outline:
                description: Outline has what else decides which sources reach the
                  cluster. It is absent once the cluster is Deregistered.
                properties:
                  allowClustersFrom:
                    description: AllowClustersFrom is the annotation of that name
                      on the cluster's Namespace on the hub.
                    type: string
                  ambiguous:
                    description: Ambiguous is set if somebody has to choose between
                      them.
                    type: boolean
                  duplicated:
                    description: Duplicated is set if the registrations cannot be
                      taken for one cluster.
                    type: boolean
                  ignored:
                    description: Ignored is set if the cluster belongs to an Argo
                      CD project that --argocd-projects does not list.
                    type: boolean
                  limited:
                    description: Limited is set if a registration opens only some
                      of the cluster's namespaces.
                    type: boolean
                  new:
                    description: New is set if the cluster has never been ready.
                    type: boolean
                  omitted:
                    description: Omitted is set if there is no room for the other
                      fields, or for all of the cluster's labels.
                    type: boolean
                  paused:
                    description: Paused is set if the cluster's manager has paused
                      it.
                    type: boolean
                  pausedBy:
                    description: PausedBy names the Secrets that pause the cluster,
                      and do not register it.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  registrations:
                    description: Registrations are the hub objects that register the
                      cluster. The first supplies the credentials.
                    items:
                      description: RegistrationOutline is what one hub object says
                        of a cluster.
                      properties:
                        annotations:
                          additionalProperties:
                            type: string
                          description: Annotations has allow-from, drain and paused,
                            if the object has them.
                          type: object
                          x-kubernetes-map-type: atomic
                        inventory:
                          description: Inventory is the name of the inventory that
                            lists the object.
                          type: string
                        kind:
                          description: Kind is the object's kind.
                          type: string
                        labels:
                          additionalProperties:
                            type: string
                          description: Labels are the object's own. They are absent
                            if it is the cluster's only registration.
                          type: object
                          x-kubernetes-map-type: atomic
                        name:
                          description: Name is the object's name.
                          type: string
                        outranked:
                          description: Outranked is set if the object adds only its
                            labels and restrictions.
                          type: boolean
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              part:
                description: Part is set if Groups is spread over several objects.
                  Their other fields are the same.
                properties:
                  count:
                    description: Count is the number of parts.
                    type: integer
                  index:
                    description: Index counts from zero.
                    type: integer
                  revision:
                    description: Revision is the same in the parts that were written
                      together.
                    type: string
                required:
                - count
                - index
                - revision
                type: object
              reachable:
                description: Reachable says whether the cluster answered, and took
                  the credentials, when last tried. It is absent if it was not tried.
                type: boolean
              readyTargets:
                description: ReadyTargets counts the targets that are up to date.
                  Those of a paused or Invalid source do not count.
                type: integer
              reason:
                description: Reason is the cluster's own problem, or else the most
                  urgent among its targets.
                type: string
              registrations:
                description: Registrations are the hub objects that register the cluster.
                  The first supplies the credentials.
                items:
                  description: RegistrationReference names a hub object. Unless that
                    is cluster-scoped, it is in the ClusterDelivery's own namespace.
                  properties:
                    apiVersion:
                      description: APIVersion is the object's group and version.
                      type: string
                    kind:
                      description: Kind is the object's kind.
                      type: string
                    name:
                      description: Name is the object's name.
                      type: string
                    uid:
                      description: UID is the object's UID.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  - uid
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              since:
                description: Since is when Reason last changed.
                format: date-time
                type: string
              targets:
                description: Targets counts the places that sources ask for.
                type: integer
              tokenExpiry:
                description: TokenExpiry is the end of the token in the cluster's
                  credentials, if that is a JWT which has one. It is absent while
                  TokenRenewed is set.
                format: date-time
                type: string
              tokenFirstSeen:
                description: TokenFirstSeen is when the controller first saw the token
                  of TokenExpiry, if that does not say when it was issued.
                format: date-time
                type: string
              tokenRenewed:
                description: TokenRenewed is set while something keeps replacing,
                  in good time, a token that lasts a day or less. It takes two renewals
                  in a row.
                type: boolean
              tokenReplaced:
                description: TokenReplaced is set if the token of TokenExpiry lasts
                  a day or less, and has replaced another before that ended.
                type: boolean
            required:
            - cluster
            - install
            - kind
            - leftovers
            - listed
            - readyTargets
            - reason
            - since
            - targets
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
