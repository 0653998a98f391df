# promtool test rules charts/tailhold/tests/alerts.yaml
rule_files: [../files/alerts.yaml]
tests:
  - name: a standby alone is no leader
    interval: 1m
    input_series:
      - series: 'tailhold_leader{pod="a"}'
        values: 1+0x10 stale
      - series: 'tailhold_leader{pod="b"}'
        values: 0+0x30
    alert_rule_test:
      - {eval_time: 12m, alertname: TailholdNoLeader, exp_alerts: []}
      - eval_time: 17m
        alertname: TailholdNoLeader
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No Tailhold operator leads, so replicas stay as they are.

  - name: a failover does not restart the wait of an unready guarantee
    interval: 1m
    input_series:
      - series: 'tailhold_condition{guarantee_namespace="shop", guarantee="web", condition="Ready", pod="a"}'
        values: 0+0x5 stale
      - series: 'tailhold_condition{guarantee_namespace="shop", guarantee="web", condition="Ready", pod="b"}'
        values: _x6 0+0x10
      - series: 'tailhold_condition{guarantee_namespace="shop", guarantee="fine", condition="Ready", pod="a"}'
        values: 1+0x20
    alert_rule_test:
      - {eval_time: 9m, alertname: TailholdNotReady, exp_alerts: []}
      - eval_time: 11m
        alertname: TailholdNotReady
        exp_alerts:
          - exp_labels: {severity: warning, guarantee_namespace: shop, guarantee: web}
            exp_annotations:
              summary: shop/web is not scaled; its Ready condition says why.

  - name: only a lasting miss alerts
    interval: 1m
    input_series:
      - series: 'tailhold_condition{guarantee_namespace="shop", guarantee="web", condition="TargetMet", pod="a"}'
        values: 0+0x20
      - series: 'tailhold_condition{guarantee_namespace="shop", guarantee="brief", condition="TargetMet", pod="a"}'
        values: 0+0x5 1 0+0x10
    alert_rule_test:
      - {eval_time: 9m, alertname: TailholdTargetMissed, exp_alerts: []}
      - eval_time: 11m
        alertname: TailholdTargetMissed
        exp_alerts:
          - exp_labels: {severity: warning, guarantee_namespace: shop, guarantee: web}
            exp_annotations:
              summary: shop/web has missed its latency target for 10 minutes.

  - name: a lasting limit alerts
    interval: 1m
    input_series:
      - series: 'tailhold_condition{guarantee_namespace="shop", guarantee="web", condition="ScalingLimited", pod="a"}'
        values: 1+0x40
      - series: 'tailhold_condition{guarantee_namespace="shop", guarantee="fine", condition="ScalingLimited", pod="a"}'
        values: 0+0x40
    alert_rule_test:
      - {eval_time: 29m, alertname: TailholdScalingLimited, exp_alerts: []}
      - eval_time: 31m
        alertname: TailholdScalingLimited
        exp_alerts:
          - exp_labels: {severity: warning, guarantee_namespace: shop, guarantee: web}
            exp_annotations:
              summary: shop/web cannot have the replicas it wants; its ScalingLimited condition says why.

  - name: an overspent budget alerts
    interval: 1m
    input_series:
      - series: 'tailhold_budget_left_ratio{guarantee_namespace="shop", guarantee="web"}'
        values: -0.5+0x70
      - series: 'tailhold_budget_left_ratio{guarantee_namespace="shop", guarantee="fine"}'
        values: 0.1+0x70
    alert_rule_test:
      - {eval_time: 59m, alertname: TailholdBudgetSpent, exp_alerts: []}
      - eval_time: 61m
        alertname: TailholdBudgetSpent
        exp_alerts:
          - exp_labels: {severity: info, guarantee_namespace: shop, guarantee: web}
            exp_annotations:
              summary: shop/web has missed its target more often than its violationBudget allows.

  - name: late steps alert
    interval: 1m
    input_series:
      - series: 'tailhold_step_lag_seconds_bucket{le="2.5"}'
        values: 0+100x20 2090+90x30
      - series: 'tailhold_step_lag_seconds_bucket{le="5.0"}'
        values: 0+100x51
      - series: 'tailhold_step_lag_seconds_bucket{le="+Inf"}'
        values: 0+100x51
    alert_rule_test:
      - {eval_time: 20m, alertname: TailholdStepsLate, exp_alerts: []}
      - eval_time: 45m
        alertname: TailholdStepsLate
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Tailhold's steps start late; give the operator more CPU, or shard it.

  - name: one failed write is no alert
    interval: 1m
    input_series:
      - series: 'tailhold_api_writes_total{kind="state", result="error"}'
        values: 0+1x40
      - series: 'tailhold_api_writes_total{kind="scale", result="error"}'
        values: 0+0x10 1+0x30
    alert_rule_test:
      - {eval_time: 15m, alertname: TailholdWritesFailing, exp_alerts: []}
      - eval_time: 24m
        alertname: TailholdWritesFailing
        exp_alerts:
          - exp_labels: {severity: warning, kind: state}
            exp_annotations:
              summary: Tailhold's state writes keep failing; its log says why.
