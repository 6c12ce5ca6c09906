# A static pod. The scheduler ships it with the executor, so it runs wherever a minion does.
apiVersion: v1
kind: Pod
metadata:
  name: clock
spec:
  containers:
    - name: clock
      image: minion.test/busybox:1
      command:
        - sh
        - -c
        - |
          trap 'exit 0' TERM
          while true; do
            date
            sleep 60 &
            wait $!
          done
      resources:
        limits: {cpu: 100m, memory: 32Mi}
