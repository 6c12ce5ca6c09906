apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-test
  labels: {hook-of: {{ .Release.Name }}}
  annotations: {helm.sh/hook: test}
spec:
  restartPolicy: Never
  containers:
    - name: main
      {{- include "greeter.container" . | nindent 6 }}
      command: [sh, -c, {{ include "greeter.askAll" . | quote }}]
