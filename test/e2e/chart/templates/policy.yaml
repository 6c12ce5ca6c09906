apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}
spec:
  podSelector:
    matchLabels: {app: {{ .Release.Name }}}
  ingress:
    - ports: [{port: http}]
      from:
        - podSelector:
            matchLabels: {hook-of: {{ .Release.Name }}}
        - podSelector:
            matchLabels: {{ toJson .Values.clients }}
