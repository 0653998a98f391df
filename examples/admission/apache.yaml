# An Apache Deployment with Tailhold's agent. The commented parts are what the agent needs.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      # So that the agent can signal httpd.
      shareProcessNamespace: true
      initContainers:
        # A sidecar. httpd starts once its probe passes, and by then its file is written.
        - name: agent
          image: tailhold:0.1.0
          args: [agent, --max-workers=256]
          restartPolicy: Always
          ports: [{name: tailhold, containerPort: 9465}]
          startupProbe: {tcpSocket: {port: tailhold}, periodSeconds: 1, failureThreshold: 30}
          # The user that starts httpd. In this image that is root.
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tailhold-run, mountPath: /run/tailhold}
            - {name: tailhold-settings, mountPath: /etc/tailhold}
      containers:
        - name: httpd
          image: httpd:2.4
          # -c applies after the configuration files, so the agent's directives win.
          args: [httpd-foreground, -c, Include /run/tailhold/tuning.conf]
          ports: [{name: http, containerPort: 80}]
          readinessProbe: {tcpSocket: {port: http}}
          # A proxy takes some seconds to drop a pod that is being removed, and its requests would fail.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          volumeMounts: [{name: tailhold-run, mountPath: /run/tailhold}]
      volumes:
        - {name: tailhold-run, emptyDir: {}}
        - name: tailhold-settings
          projected:
            sources:
              # Optional, so that pods start before the policy exists and after it is gone.
              - configMap: {name: web-tuning, optional: true}
              - downwardAPI:
                  items: [{path: reload, fieldRef: {fieldPath: "metadata.annotations['tailhold.io/reload']"}}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{name: http, port: 80}]
