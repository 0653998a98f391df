# Scrapes cAdvisor, and every container port named "metrics" or "admin". A pod's `app` label becomes `service`.
apiVersion: v1
kind: Namespace
metadata: {name: monitoring}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: prometheus, namespace: monitoring}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: prometheus}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes/proxy], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: prometheus}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: prometheus}
subjects: [{kind: ServiceAccount, name: prometheus, namespace: monitoring}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: prometheus, namespace: monitoring}
data:
  prometheus.yml: |
    scrape_configs:
      - job_name: pods
        scrape_interval: 2s
        kubernetes_sd_configs: [{role: pod}]
        relabel_configs:
          - {action: keep, source_labels: [__meta_kubernetes_pod_container_port_name], regex: metrics|admin}
          - {action: keep, source_labels: [__meta_kubernetes_pod_phase], regex: Running}
          - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
          - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
          - {source_labels: [__meta_kubernetes_pod_label_app], target_label: service}
          # A pod may ask for another interval.
          - source_labels: [__meta_kubernetes_pod_annotation_prometheus_io_interval]
            regex: (.+)
            target_label: __scrape_interval__
      - job_name: cadvisor
        scrape_interval: 5s
        scheme: https
        authorization: {credentials_file: /var/run/secrets/kubernetes.io/serviceaccount/token}
        tls_config: {ca_file: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt}
        kubernetes_sd_configs: [{role: node}]
        relabel_configs:
          - {target_label: __address__, replacement: "kubernetes.default.svc:443"}
          - source_labels: [__meta_kubernetes_node_name]
            target_label: __metrics_path__
            replacement: /api/v1/nodes/$1/proxy/metrics/cadvisor
        metric_relabel_configs:
          - {action: keep, source_labels: [__name__], regex: "container_(cpu_.*|spec_cpu_.*|memory_(rss|working_set_bytes))"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: prometheus, namespace: monitoring}
spec:
  selector: {matchLabels: {app: prometheus}}
  template:
    metadata: {labels: {app: prometheus}}
    spec:
      serviceAccountName: prometheus
      containers:
        - name: prometheus
          image: localhost/prometheus:dev
          imagePullPolicy: Never
          args: [--config.file=/config/prometheus.yml, --storage.tsdb.path=/data]
          resources: {requests: {cpu: 100m}}
          startupProbe: {httpGet: {path: /-/ready, port: 9090}, periodSeconds: 1, failureThreshold: 300}
          volumeMounts: [{name: config, mountPath: /config}, {name: data, mountPath: /data}]
      volumes: [{name: config, configMap: {name: prometheus}}, {name: data, emptyDir: {}}]
---
apiVersion: v1
kind: Service
metadata: {name: prometheus, namespace: monitoring}
spec:
  selector: {app: prometheus}
  ports: [{port: 9090}]
