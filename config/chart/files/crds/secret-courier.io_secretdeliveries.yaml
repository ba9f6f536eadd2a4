---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: secretdeliveries.secret-courier.io
spec:
  group: secret-courier.io
  names:
    kind: SecretDelivery
    listKind: SecretDeliveryList
    plural: secretdeliveries
    singular: secretdelivery
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.readyTargets
      name: Delivered
      type: integer
    - jsonPath: .status.targets
      name: Targets
      type: integer
    - jsonPath: .status.clusters
      name: Clusters
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].lastTransitionTime
      name: Since
      type: date
    - jsonPath: .status.rollout.version
      name: Version
      type: integer
    - jsonPath: .status.rollout.wave
      name: Wave
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          SecretDelivery reports where the Secret of the same namespace and name has
          been delivered. The controller writes it and takes no orders from it.

          Just after the Secret changes, it is still Ready from the version before, and kubectl wait does not
          notice that. Use secret-courier wait, which compares sourceResourceVersion with the Secret.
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
            description: Status is the state of the delivery.
            properties:
              bundles:
                description: Bundles is set if the source merges certificates.
                properties:
                  certificates:
                    description: Certificates lists as many as there is room for.
                      Those that overlap come first, and the others by key and expiry.
                    items:
                      description: CertificateStatus describes one certificate of
                        a bundle.
                      properties:
                        key:
                          description: Key is the copy's key that has the certificate.
                          type: string
                        notAfter:
                          description: NotAfter is when the certificate expires.
                          format: date-time
                          type: string
                        overlapsUntil:
                          description: OverlapsUntil is set if the certificate has
                            left the source and its inputs. It is when the copies
                            lose it.
                          format: date-time
                          type: string
                        subject:
                          description: Subject is the certificate's subject. A long
                            one is cut short.
                          type: string
                      required:
                      - key
                      - notAfter
                      - subject
                      type: object
                    maxItems: 200
                    type: array
                    x-kubernetes-list-type: atomic
                  count:
                    description: Count is the number of certificates.
                    type: integer
                  overlapping:
                    description: Overlapping counts those that have left the source
                      and its inputs, and are still in the copies.
                    type: integer
                required:
                - certificates
                - count
                type: object
              byCluster:
                description: ByCluster has a row per cluster, unless there are more
                  than 20.
                items:
                  description: ClusterStatus sums up a source's targets on one cluster.
                  properties:
                    cluster:
                      description: Cluster is the registration as namespace/name,
                        or the name that was not resolved.
                      type: string
                    readyTargets:
                      description: ReadyTargets counts the targets on this cluster
                        that are up to date.
                      type: integer
                    reason:
                      description: Reason is the most urgent among the targets.
                      type: string
                    targets:
                      description: Targets counts the source's targets on this cluster.
                      type: integer
                  required:
                  - cluster
                  - readyTargets
                  - reason
                  - targets
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              certificateExpiry:
                description: CertificateExpiry is the earliest end of a certificate
                  in the copies.
                format: date-time
                type: string
              clusters:
                description: Clusters counts the clusters that the source asks for.
                type: integer
              conditions:
                description: |-
                  Conditions holds Ready, and then Reconciling and Stalled. Ready is true if the source has a target, and every target has the current content and its
                  wiring. Reconciling is true while the source waits for something that may come by itself, and Stalled while a person has to act. All three are false
                  for a paused source.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deliveredAt:
                description: DeliveredAt is when the last change of data, or else
                  the first delivery, had reached every target.
                format: date-time
                type: string
              inputs:
                description: Inputs is set if the source has from or variables. The
                  status is then about these versions of its inputs too.
                properties:
                  digest:
                    description: Digest changes with any cluster's inputs and variables.
                      It is made from names and versions, never from data.
                    type: string
                  omitted:
                    description: Omitted counts the inputs for which there is no room
                      in ResourceVersions.
                    type: integer
                  resourceVersions:
                    additionalProperties:
                      type: string
                    description: ResourceVersions has the version of each input that
                      may be read, by name. It is empty for an input that does not
                      exist.
                    type: object
                    x-kubernetes-map-type: atomic
                required:
                - digest
                type: object
              notReady:
                description: NotReady lists up to 20 targets that are not ready, the
                  most urgent first. For every target, run status NAME --all-targets.
                items:
                  description: TargetStatus explains one target that is not ready.
                  properties:
                    cluster:
                      description: Cluster is the registration as namespace/name,
                        or the name that was not resolved.
                      type: string
                    holds:
                      description: 'Holds says what is at the target meanwhile: a
                        current or a stale copy, none, or unknown.'
                      type: string
                    message:
                      description: Message names the cause and the fix.
                      type: string
                    namespace:
                      description: Namespace is the target namespace, or * for those
                        that a glob or selector would match.
                      type: string
                    reason:
                      description: Reason says why in one word.
                      type: string
                    since:
                      description: Since is when the target began to wait for this
                        reason.
                      format: date-time
                      type: string
                  required:
                  - cluster
                  - message
                  - namespace
                  - reason
                  - since
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              outline:
                description: Outline has what decides which clusters the source reaches.
                properties:
                  accepted:
                    description: Accepted is the last targeting that was not suspected
                      of a typo, while the source is invalid or is suspected of one.
                    properties:
                      clusterNamespaces:
                        description: ClusterNamespaces repeats the annotation cluster-namespaces.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      clusterSelector:
                        description: ClusterSelector repeats the annotation cluster-selector.
                        type: string
                      clusters:
                        description: Clusters repeats the annotation clusters.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      excludeClusters:
                        description: ExcludeClusters repeats the annotation exclude-clusters.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      excludeNamespaces:
                        description: ExcludeNamespaces repeats the annotation exclude-namespaces.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      from:
                        description: From repeats the annotation from.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      interimClusterSelectors:
                        description: InterimClusterSelectors are the cluster selectors
                          that the source has had since its last accepted targeting.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      interimNamespaceSelectors:
                        description: InterimNamespaceSelectors are the namespace selectors
                          that the source has had since its last accepted targeting.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      namespaceSelector:
                        description: NamespaceSelector repeats the annotation namespace-selector.
                        type: string
                      namespaces:
                        description: Namespaces repeats the annotation namespaces.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  excluded:
                    additionalProperties:
                      description: ExcludedClusters are sets of clusters, each as
                        short hashes of their names.
                      properties:
                        atOnce:
                          description: AtOnce has those that an entry matched when
                            it was new.
                          type: string
                        later:
                          description: Later has those that have come to match since.
                          type: string
                      type: object
                    description: Excluded has the clusters whose display names each
                      entry of exclude-clusters has matched, among those that the
                      source looks at and may use.
                    type: object
                    x-kubernetes-map-type: atomic
                  meant:
                    additionalProperties:
                      type: string
                    description: |-
                      Meant has the cluster that each entry of clusters stands for, on a hub whose clusters can have display names.
                      It has "withheld" for a display name of a cluster that the source may not use.
                    type: object
                    x-kubernetes-map-type: atomic
                  name:
                    description: Name is the name of the copies. If they are ConfigMaps,
                      it has the form configmap/NAME.
                    type: string
                  omitted:
                    description: Omitted is set if there is no room for the other
                      fields.
                    type: boolean
                  onDelete:
                    description: OnDelete is delete or keep.
                    type: string
                  paused:
                    description: Paused is set while the source is paused.
                    type: boolean
                  targeting:
                    description: Targeting is what the source asks for. It is absent
                      while the source is invalid.
                    properties:
                      clusterNamespaces:
                        description: ClusterNamespaces repeats the annotation cluster-namespaces.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      clusterSelector:
                        description: ClusterSelector repeats the annotation cluster-selector.
                        type: string
                      clusters:
                        description: Clusters repeats the annotation clusters.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      excludeClusters:
                        description: ExcludeClusters repeats the annotation exclude-clusters.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      excludeNamespaces:
                        description: ExcludeNamespaces repeats the annotation exclude-namespaces.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      from:
                        description: From repeats the annotation from.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      interimClusterSelectors:
                        description: InterimClusterSelectors are the cluster selectors
                          that the source has had since its last accepted targeting.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      interimNamespaceSelectors:
                        description: InterimNamespaceSelectors are the namespace selectors
                          that the source has had since its last accepted targeting.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      namespaceSelector:
                        description: NamespaceSelector repeats the annotation namespace-selector.
                        type: string
                      namespaces:
                        description: Namespaces repeats the annotation namespaces.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                type: object
              overrides:
                description: Overrides is set if a key that is not merged is in several
                  inputs, or in an input and the source.
                properties:
                  keys:
                    description: Keys lists them, by key.
                    items:
                      description: Override is one input's value that another takes
                        the place of, on some cluster.
                      properties:
                        by:
                          description: By is the input whose value is. It is empty
                            if that is the source's own.
                          type: string
                        input:
                          description: Input is the input whose value is not delivered.
                          type: string
                        key:
                          description: Key is the key, as the inputs name it.
                          type: string
                      required:
                      - input
                      - key
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                  more:
                    description: More is set if there is no room for all of them.
                    type: boolean
                required:
                - keys
                type: object
              readyClusters:
                description: ReadyClusters counts the clusters on which no target
                  is waiting.
                type: integer
              readyTargets:
                description: ReadyTargets counts the targets that are up to date.
                type: integer
              reasons:
                additionalProperties:
                  type: integer
                description: Reasons counts the targets that are not ready, by reason.
                type: object
              recordedResourceVersion:
                description: |-
                  RecordedResourceVersion is the last version of the Secret that is known to be at every target
                  which a ClusterDelivery lists as Delivered. If Inputs is set, it ends in a + and their digest.
                type: string
              registrations:
                description: |-
                  Registrations is set if the source's targets or content can change with the labels or the drain of a cluster.
                  The status is then about the registrations in this state too.
                properties:
                  annotations:
                    description: Annotations are the keys of the annotations whose
                      values the digests cover.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  digests:
                    additionalProperties:
                      type: string
                    description: 'Digests has a digest for each kind: Secret, Cluster,
                      Namespace, or the name of an inventory. They are made from metadata,
                      never from data.'
                    type: object
                  labels:
                    description: Labels are the keys of the labels whose values the
                      digests cover.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  namespaces:
                    description: Namespaces are the names and globs of the hub namespaces
                      whose registrations count.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  selector:
                    description: Selector is the source's cluster selector. The digests
                      cover which of its requirements each registration meets.
                    type: string
                required:
                - digests
                type: object
              rollout:
                description: Rollout is set if the source has a rollout, once its
                  first version is stored.
                properties:
                  behind:
                    description: Behind names the clusters whose targets all wait
                      for the newest version.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  failed:
                    description: Failed lists up to 20 of those.
                    items:
                      description: FailedCluster is a cluster on which a version has
                        failed.
                      properties:
                        cluster:
                          description: Cluster is the cluster as namespace/name, or
                            in-cluster.
                          type: string
                        message:
                          description: Message says why.
                          type: string
                        version:
                          description: Version is the version that has failed there.
                          type: integer
                      required:
                      - cluster
                      - message
                      - version
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                  failedClusters:
                    description: FailedClusters counts the clusters on which a version
                      has failed within the tolerance, and which have gone back to
                      what they had.
                    type: integer
                  held:
                    description: Held says which version each cluster holds, the newest
                      first. It is absent once a rollout is complete on every cluster.
                    items:
                      description: HeldVersion has the clusters that hold one version.
                        A cluster whose copies differ counts for the highest, and
                        one that is away for what was last seen.
                      properties:
                        clusters:
                          description: Clusters has as many of their names as there
                            is room for.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        count:
                          description: |-
                            Count is the number of clusters that hold it. A cluster whose copies differ counts for the highest version, and one that is away for what was last
                            seen.
                          type: integer
                        version:
                          description: Version is the version's number.
                          type: integer
                      required:
                      - count
                      - version
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  history:
                    description: History has the last versions, the newest first.
                    items:
                      description: VersionStatus is the history of one version.
                      properties:
                        changedKeys:
                          description: ChangedKeys has up to 20 keys that differ from
                            the version before, as +added, ~changed and -removed.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        commands:
                          description: Commands has the last commands that were carried
                            out on the version, the latest last.
                          items:
                            description: CommandStatus is one run of promote, rollback
                              or revoke-old.
                            properties:
                              action:
                                description: Action is promote, promote-all, rollback
                                  or revoke-old.
                                type: string
                              at:
                                description: At is when the command was carried out.
                                format: date-time
                                type: string
                              user:
                                description: User is who ran it, as the command itself
                                  has said. The hub's audit log has the proof.
                                type: string
                            required:
                            - action
                            - at
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        created:
                          description: Created is when the version was stored.
                          format: date-time
                          type: string
                        ended:
                          description: Ended is when the version's rollout got its
                            outcome.
                          format: date-time
                          type: string
                        message:
                          description: Message says more about the outcome, such as
                            why the version has failed.
                          type: string
                        outcome:
                          description: Outcome is the phase of the version's rollout,
                            or Superseded if a newer version came before that had
                            ended.
                          type: string
                        version:
                          description: Version is the version's number.
                          type: integer
                      required:
                      - created
                      - outcome
                      - version
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  message:
                    description: Message says what the wave waits for, or why the
                      version has failed.
                    type: string
                  outdated:
                    description: Outdated is set if the source's present content is
                      not known to be that of the newest version, as when it cannot
                      be stored.
                    type: boolean
                  phase:
                    description: 'Phase says how the rollout of the newest version
                      stands: Progressing, AwaitingPromotion, Complete, Halted or
                      RolledBack.'
                    type: string
                  previousVersion:
                    description: PreviousVersion is the version that a rollback of
                      a complete rollout returns to.
                    type: integer
                  request:
                    description: Request is the last value of the rollout-request
                      annotation that has been dealt with.
                    type: string
                  skipped:
                    description: Skipped lists up to 20 clusters that their wave does
                      not wait for.
                    items:
                      description: SkippedCluster is a cluster that its wave does
                        not wait for.
                      properties:
                        cluster:
                          description: Cluster is the cluster as namespace/name, or
                            in-cluster.
                          type: string
                        message:
                          description: Message names the cause and the fix.
                          type: string
                        reason:
                          description: Reason says why in one word.
                          type: string
                        wave:
                          description: Wave is the cluster's wave, counted from 1.
                          type: integer
                      required:
                      - cluster
                      - message
                      - reason
                      - wave
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                  soakEnds:
                    description: SoakEnds is when the wave will have been healthy
                      for long enough. It is set only during that wait.
                    format: date-time
                    type: string
                  stableVersion:
                    description: StableVersion is the version that a cluster holds
                      until its wave begins. It is absent if none is stored.
                    type: integer
                  stalled:
                    description: Stalled is set if newer versions have kept the later
                      waves waiting for longer than rollout-timeout.
                    type: boolean
                  timesOut:
                    description: TimesOut is when the version fails unless the wave
                      has become healthy. It is set only while the wave is not healthy.
                    format: date-time
                    type: string
                  updated:
                    description: |-
                      Updated names the clusters whose targets all hold the newest version. A rollout changes no ClusterDelivery,
                      so Updated and Behind say what the clusters hold until it is complete. There is room for thousands.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  version:
                    description: Version is the number of the newest version.
                    type: integer
                  wave:
                    description: Wave is the last wave that has begun, counted from
                      1. It is absent once the rollout is complete.
                    type: integer
                  waves:
                    description: Waves has every wave, including the last one, which
                      takes the remaining clusters. It is absent while the source
                      is invalid.
                    items:
                      description: WaveStatus counts the clusters of one wave.
                      properties:
                        clusters:
                          description: Clusters counts the wave's clusters.
                          type: integer
                        failed:
                          description: Failed counts the clusters on which the version
                            has failed, while the rollout is under way.
                          type: integer
                        healthy:
                          description: Healthy counts the healthy clusters while the
                            rollout is under way. A cluster on which the version changes
                            nothing is healthy.
                          type: integer
                        onlyCluster:
                          description: OnlyCluster is set on the first wave if that
                            is a selector which matches one cluster of several. Without
                            it, no new version could begin.
                          type: string
                        selects:
                          description: Selects is the wave's selector or percentage,
                            or a text such as "next 3" or "the rest".
                          type: string
                        skipped:
                          description: Skipped counts the clusters that the wave does
                            not wait for, while the rollout is under way.
                          type: integer
                        unchanged:
                          description: Unchanged is set if the version changes nothing
                            on any of the wave's clusters.
                          type: boolean
                        untried:
                          description: Untried is set if the wave is healthy or has
                            passed, and no check or restarted workload has used the
                            value there.
                          type: boolean
                      required:
                      - clusters
                      - selects
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - history
                - phase
                - version
                type: object
              skipped:
                description: Skipped has the clusters on which nothing is attempted,
                  so that no ClusterDelivery lists their targets.
                properties:
                  clusters:
                    description: Clusters has the skipped clusters, with an entry
                      for each reason.
                    items:
                      description: SkippedClusters are the clusters that are skipped
                        for one reason.
                      properties:
                        count:
                          description: Count is the number of these clusters.
                          type: integer
                        names:
                          description: Names has as many of their names as there is
                            room for.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        reason:
                          description: Reason says why in one word.
                          type: string
                        since:
                          description: Since is when the first of these clusters was
                            skipped.
                          format: date-time
                          type: string
                      required:
                      - count
                      - reason
                      - since
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  namespaces:
                    description: Namespaces are those that the source names, and *
                      if it has a glob or selector.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - clusters
                - namespaces
                type: object
              sourceResourceVersion:
                description: SourceResourceVersion is the version of the Secret that
                  this status is about.
                type: string
              targets:
                description: |-
                  Targets counts the places that the source asks for. A cluster whose
                  namespaces cannot be seen yet counts once for all that are selected.
                type: integer
              warning:
                description: Warning names something in the source's annotations that
                  has no effect and may be a mistake, or that another tool is going
                  to remove.
                type: string
            required:
            - clusters
            - conditions
            - readyClusters
            - readyTargets
            - sourceResourceVersion
            - targets
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
