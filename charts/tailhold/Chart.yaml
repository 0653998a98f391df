apiVersion: v2
name: tailhold
description: Scales the tiers of a service to the fewest replicas that hold a latency target
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
keywords: [autoscaling, latency, slo, prometheus]
