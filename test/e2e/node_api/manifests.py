"""The pods that the tests of the node's API share."""

from pods import UNTIL_STOPPED, container, pod

SERVERS = "httpd -p 127.0.0.1:8080 -h /www; nc -ll -p 7000 -e cat & "
TALK = "echo one; echo two; echo three; "
LONG_LINE = "head -c 40000 /dev/zero | tr '\\0' x; echo; echo oops >&2; "
PODS = [
    pod("box", container(SERVERS + TALK + UNTIL_STOPPED, resources={"limits": {"memory": "96Mi"}},
                         env=[{"name": "PASSWORD", "value": "s3cret"}])),
    pod("done", container(LONG_LINE), restartPolicy="Never"),
    pod("again", container("if [ -e /state/ran ]; then echo second; " + UNTIL_STOPPED
                           + "; fi; touch /state/ran; echo first",
                           volumeMounts=[{"name": "state", "mountPath": "/state"}]),
        volumes=[{"name": "state", "emptyDir": {}}]),
    pod("reader", container("while read line; do echo got $line; done; echo end", stdin=True,
                            stdinOnce=True), restartPolicy="Never"),
    pod("shell", container("exec sh", stdin=True, tty=True)),
    pod("stuck", container(image="minion.test/absent:1", imagePullPolicy="Never")),
]
