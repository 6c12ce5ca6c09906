apiVersion: v1
kind: Pod
metadata:
  name: cache
spec:
  terminationGracePeriodSeconds: 20
  containers:
  - name: main
    image: minion.test/busybox:1
    command: [sleep, "3600"]
    resources:
      limits: {cpu: 100m, memory: 16Mi}
