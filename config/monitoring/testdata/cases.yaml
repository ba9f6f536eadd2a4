rule_files: [rules.yaml]
tests:
  - name: a healthy fleet with kept copies raises nothing
    interval: 1m
    input_series:
      - {series: secret_courier_hub_reachable, values: 1+0x60}
      - {series: 'secret_courier_shard_reporting{shard="0"}', values: 1+0x60}
      - {series: 'secret_courier_namespace_readable{namespace="fleet"}', values: 1+0x60}
      - {series: 'secret_courier_cluster_reachable{cluster="a/b"}', values: 1+0x60}
      - {series: 'secret_courier_sources{reason="Invalid"}', values: 0+0x60}
      - {series: 'secret_courier_sources{reason="Delivered"}', values: 3+0x60}
      - {series: 'secret_courier_rollout_phase{source="a/b",phase="AwaitingPromotion"}', values: 1+0x60}
      - {series: secret_courier_oldest_undelivered_change_seconds, values: 0+0x60}
      - {series: 'secret_courier_leftover_copies{cluster="a/b",fate="kept",cause="OnDeleteKeep"}', values: 2+0x60}
      - {series: 'secret_courier_certificate_expiry_timestamp_seconds{kind="source",namespace="a",name="b",key="tls.crt"}', values: 1300000+0x60}
      # A token that lasts ten minutes, and is renewed in time.
      - {series: 'secret_courier_certificate_expiry_timestamp_seconds{kind="registration",namespace="a",name="b",key="token"}', values: 600+60x60}
      - {series: 'secret_courier_token_renewal_due_timestamp_seconds{cluster="a/b"}', values: 500+60x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 50m, exp_samples: []}
  - name: each trouble raises its alert
    interval: 1m
    input_series:
      - {series: secret_courier_hub_reachable, values: 0+0x60}
      - {series: 'secret_courier_shard_reporting{shard="0"}', values: 0+0x60}
      - {series: 'secret_courier_namespace_readable{namespace="fleet"}', values: 0+0x60}
      - {series: 'secret_courier_cluster_reachable{cluster="a/b"}', values: 0+0x60}
      - {series: 'secret_courier_sources{reason="Invalid"}', values: 1+0x60}
      - {series: 'secret_courier_rollout_phase{source="a/b",phase="Halted"}', values: 1+0x60}
      - {series: 'secret_courier_rollout_phase{source="a/c",phase="RolledBack"}', values: 1+0x60}
      - {series: secret_courier_oldest_undelivered_change_seconds, values: 3000+60x60}
      - {series: 'secret_courier_leftover_copies{cluster="a/b",fate="held",cause="Breaker"}', values: 12+0x60}
      - {series: 'secret_courier_leftover_copies{cluster="a/b",fate="held",cause="NoTargets"}', values: 1+0x60}
      - {series: 'secret_courier_leftover_copies{cluster="a/b",fate="pending",cause="Unwanted"}', values: 1+0x60}
      - {series: 'secret_courier_certificate_expiry_timestamp_seconds{kind="source",namespace="a",name="b",key="tls.crt"}', values: 1200000+0x60}
      - {series: 'secret_courier_token_renewal_due_timestamp_seconds{cluster="a/b"}', values: 500+0x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="SecretCourierNotWorking"}', value: 1}
          - {labels: '{alertname="SecretCourierShardSilent"}', value: 1}
          - {labels: '{alertname="SecretCourierNamespaceForbidden"}', value: 1}
          - {labels: '{alertname="SecretCourierBreakerTripped"}', value: 1}
          - {labels: '{alertname="SecretCourierCopiesHeld"}', value: 1}
          - {labels: '{alertname="SecretCourierRemovalStuck"}', value: 1}
          - {labels: '{alertname="SecretCourierSourceNeedsAttention"}', value: 1}
          - {labels: '{alertname="SecretCourierRolloutFailed"}', value: 2}
          - {labels: '{alertname="SecretCourierDeliveryStuck"}', value: 1}
          - {labels: '{alertname="SecretCourierCertificateExpiring"}', value: 1}
          - {labels: '{alertname="SecretCourierTokenExpiring"}', value: 1}
          - {labels: '{alertname="SecretCourierClusterUnreachable"}', value: 1}
  - name: a certificate is named with its own namespace, also where that is in exported_namespace
    interval: 1m
    input_series:
      - {series: 'secret_courier_certificate_expiry_timestamp_seconds{kind="source",namespace="a",name="b",key="tls.crt"}', values: 1+0x60}
      - {series: 'secret_courier_certificate_expiry_timestamp_seconds{kind="source",namespace="system",exported_namespace="c",name="b",key="tls.crt"}', values: 1+0x60}
    alert_rule_test:
      - alertname: SecretCourierCertificateExpiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, kind: source, namespace: a, name: b, key: tls.crt}
            exp_annotations:
              summary: The certificate tls.crt of source a/b ends within 14 days, or has ended.
              description: Renew it. For its date, run secret-courier status -A for a source, or secret-courier clusters -A for a registration.
          - exp_labels: {severity: warning, kind: source, namespace: system, exported_namespace: c, name: b, key: tls.crt}
            exp_annotations:
              summary: The certificate tls.crt of source c/b ends within 14 days, or has ended.
              description: Renew it. For its date, run secret-courier status -A for a source, or secret-courier clusters -A for a registration.
