apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: secret-courier
  namespace: secret-courier-system
  labels:
    app.kubernetes.io/name: secret-courier
spec:
  groups:
    - name: secret-courier
      rules:
        - alert: SecretCourierNotWorking
          expr: absent(secret_courier_hub_reachable == 1)
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: No replica of Secret Courier is leading and reading the hub.
            description: Nothing is being delivered. See the controller's log.
        - alert: SecretCourierShardSilent
          expr: max by (shard) (secret_courier_shard_reporting) == 0
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: Shard {{ $labels.shard }} is not reporting.
            description: Nothing is known of its clusters, and they may get no deliveries. See the log of the replica that holds Lease secret-courier-shard-{{ $labels.shard }}.
        - alert: SecretCourierNamespaceForbidden
          expr: max by (namespace) (secret_courier_namespace_readable) == 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: The controller is to watch namespace {{ $labels.namespace }}, and may not read it.
            description: Its sources are not delivered, and its clusters get nothing. Give it the Role secret-courier-watch there, or take it out of --watch-namespaces.
        - alert: SecretCourierBreakerTripped
          expr: sum by (cluster) (secret_courier_leftover_copies{cause="Breaker"}) > 0
          labels:
            severity: warning
          annotations:
            summary: Cluster {{ $labels.cluster }} would have lost most of its copies at once.
            description: They have not been deleted. Run secret-courier prune --cluster {{ $labels.cluster }} to list them. Then restore their sources, or add --yes to delete them.
        - alert: SecretCourierCopiesHeld
          expr: sum by (cause) (secret_courier_leftover_copies{cause=~"NoTargets|TargetNotFound|RegistrationGone|HubRestored|ArgoCDProject"}) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Copies are held as {{ $labels.cause }}, and get no updates.
            description: Run secret-courier prune. It lists them and says what to do, and deletes nothing.
        - alert: SecretCourierRemovalStuck
          expr: sum by (cluster) (secret_courier_leftover_copies{fate="pending"}) > 0
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: Revoked copies are still on cluster {{ $labels.cluster }}.
            description: Run secret-courier status --cluster {{ $labels.cluster }}. If the cluster is reachable, the controller's log has the cause.
        - alert: SecretCourierSourceNeedsAttention
          expr: sum by (reason) (secret_courier_sources{reason=~"Invalid|Forbidden|InvalidCredentials|Conflict|Rejected|RestartPending|HubRestored|ClusterAmbiguous"}) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Some sources are {{ $labels.reason }}, and stay so until somebody acts.
            description: Run secret-courier status -A to find them. The message of each names its cause and the fix.
        - alert: SecretCourierRolloutFailed
          expr: max by (source, phase) (secret_courier_rollout_phase{phase=~"Halted|RolledBack"}) == 1
          labels:
            severity: warning
          annotations:
            summary: The newest version of {{ $labels.source }} is {{ $labels.phase }}.
            description: Keep the old credential valid. Run secret-courier status {{ $labels.source }} for the cluster and the cause.
        - alert: SecretCourierDeliveryStuck
          expr: max(secret_courier_oldest_undelivered_change_seconds) > 3600
          labels:
            severity: warning
          annotations:
            summary: A source has had a waiting target for over an hour.
            description: Run secret-courier status -A to find it. A rollout that soaks or waits for promote counts too.
        - alert: SecretCourierCertificateExpiring
          expr: min by (kind, namespace, exported_namespace, name, key) (secret_courier_certificate_expiry_timestamp_seconds unless secret_courier_certificate_expiry_timestamp_seconds{kind="registration",key="token"}) - time() < 14 * 86400
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The certificate {{ $labels.key }} of {{ $labels.kind }} {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} ends within 14 days, or has ended.
            description: Renew it. For its date, run secret-courier status -A for a source, or secret-courier clusters -A for a registration.
        - alert: SecretCourierTokenExpiring
          expr: max by (cluster) (secret_courier_token_renewal_due_timestamp_seconds) < time()
          for: 1m
          labels:
            severity: warning
          annotations:
            summary: The token for cluster {{ $labels.cluster }} ends soon, or has ended, and nothing has renewed it.
            description: Run secret-courier status --cluster {{ $labels.cluster }} for its date, and the way to renew it.
        - alert: SecretCourierClusterUnreachable
          expr: max by (cluster) (secret_courier_cluster_reachable) == 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Cluster {{ $labels.cluster }} does not answer, or refuses its credentials.
            description: It gets no rotations and no removals until that is mended. Run secret-courier status --cluster {{ $labels.cluster }} for the cause.
