# The guestbook's three web servers. Clients outside the cluster use port 30080 of a node.
apiVersion: v1
kind: Service
metadata:
  name: frontend
spec:
  type: NodePort
  selector: {app: guestbook, tier: frontend}
  ports:
    - {port: 80, targetPort: http, nodePort: 30080}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: frontend
spec:
  replicas: 3
  selector:
    matchLabels: {app: guestbook, tier: frontend}
  template:
    metadata:
      labels: {app: guestbook, tier: frontend}
    spec:
      securityContext: {runAsUser: 65534, runAsGroup: 65534}
      containers:
        - name: httpd
          image: minion.test/guestbook:1
          # As process 1, httpd would ignore SIGTERM and sit out the grace period.
          command: [sh, -c, "trap 'exit 0' TERM; httpd -f -p 8080 -h /www & wait $!"]
          ports:
            - {name: http, containerPort: 8080}
          # It gets no client until it has read from Redis.
          startupProbe:
            httpGet: {port: http}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 600
          # It serves on while every proxy learns that it is going, so an update fails no request.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 100m, memory: 32Mi}
            limits: {cpu: 500m, memory: 64Mi}
