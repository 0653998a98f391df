groups:
  - name: tailhold
    rules:
      - alert: TailholdNoLeader
        expr: absent(tailhold_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Tailhold operator leads, so replicas stay as they are.
      - alert: TailholdNotReady
        expr: max by (guarantee_namespace, guarantee) (tailhold_condition{condition="Ready"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.guarantee_namespace }}/{{ $labels.guarantee }} is not scaled; its Ready condition says why."
      - alert: TailholdTargetMissed
        expr: max by (guarantee_namespace, guarantee) (tailhold_condition{condition="TargetMet"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.guarantee_namespace }}/{{ $labels.guarantee }} has missed its latency target for 10 minutes."
      - alert: TailholdScalingLimited
        expr: max by (guarantee_namespace, guarantee) (tailhold_condition{condition="ScalingLimited"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.guarantee_namespace }}/{{ $labels.guarantee }} cannot have the replicas it wants; its ScalingLimited condition says why."
      - alert: TailholdBudgetSpent
        expr: max by (guarantee_namespace, guarantee) (tailhold_budget_left_ratio) < 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.guarantee_namespace }}/{{ $labels.guarantee }} has missed its target more often than its violationBudget allows."
      - alert: TailholdStepsLate
        expr: histogram_quantile(0.99, sum by (le) (rate(tailhold_step_lag_seconds_bucket[5m]))) > 2.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Tailhold's steps start late; give the operator more CPU, or shard it.
      - alert: TailholdWritesFailing
        expr: sum by (kind) (increase(tailhold_api_writes_total{result="error"}[15m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "Tailhold's {{ $labels.kind }} writes keep failing; its log says why."
