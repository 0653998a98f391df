apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tailhold.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels:
      {{- include "tailhold.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tailhold.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        tailhold.io/settings-checksum: {{ toYaml .Values.prometheus.endpoints | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ include "tailhold.serviceAccount" . }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $key }}
      {{- toYaml (dict $key .) | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "tailhold.selector" . | nindent 14 }}
      {{- end }}
      containers:
        - name: operator
          image: {{ include "tailhold.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --settings=/etc/tailhold/settings/settings.yaml
            - --lease={{ include "tailhold.fullname" . }}
            - --admin-address=[::]:8080,0.0.0.0:8080
            - {{ printf "--log-level=%s" .Values.logging.level | quote }}
            - --log-format={{ .Values.logging.format }}
            {{- if .Values.admission.enabled }}
            - --admission
            {{- end }}
            {{- with .Values.namespaces }}
            - --namespaces={{ join "," . }}
            {{- end }}
            {{- with .Values.shardSelector }}
            - {{ printf "--shard-selector=%s" . | quote }}
            {{- end }}
            {{- with .Values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/tailhold/settings, readOnly: true}
            {{- range $index, $secret := .Values.prometheus.secrets }}
            - {name: secret-{{ $index }}, mountPath: /etc/tailhold/secrets/{{ $secret }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: settings
          configMap: {name: {{ include "tailhold.fullname" . }}}
        {{- range $index, $secret := .Values.prometheus.secrets }}
        - name: secret-{{ $index }}
          secret: {secretName: {{ $secret | quote }}}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
