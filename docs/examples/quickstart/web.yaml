# Three web servers behind a Service. Each answers with the name of its pod.
# Any image that has busybox will do; the quickstart makes this one locally.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
        - name: httpd
          image: minion.test/busybox:1
          command:
            - sh
            - -c
            # As process 1, httpd would ignore SIGTERM and sit out the grace period.
            - |
              mkdir -p /www
              echo "Hello from $HOSTNAME" > /www/index.html
              trap 'exit 0' TERM
              httpd -f -p 8080 -h /www &
              wait $!
          ports:
            - name: http
              containerPort: 8080
          resources:
            requests: {cpu: 100m, memory: 32Mi}
            limits: {cpu: 500m, memory: 64Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector:
    app: web
  ports:
    - name: http
      port: 80
      targetPort: http
