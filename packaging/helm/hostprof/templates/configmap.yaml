apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "hostprof.metadata" . | nindent 2 }}
data:
  hostprof.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
