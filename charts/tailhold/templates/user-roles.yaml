{{- if and .Values.rbac.create .Values.rbac.aggregate (empty .Values.namespaces) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "tailhold.globalName" . }}-view
  labels:
    {{- include "tailhold.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [tailhold.io], resources: [admissionpolicies, delayguarantees, learnedstates], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "tailhold.globalName" . }}-edit
  labels:
    {{- include "tailhold.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - {apiGroups: [tailhold.io], resources: [admissionpolicies, delayguarantees], verbs: [create, update, patch, delete, deletecollection]}
{{- end }}
