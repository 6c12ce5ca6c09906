"""PostgreSQL as a StatefulSet, and a client that knows which rows it has committed."""

from cluster import is_ready, wait_for
from cluster.debian_images import POSTGRESQL
from pod_files import kill_minion
from scheduling import task_id

POD = "db-0"
SERVE = """
test -s $PGDATA/PG_VERSION || { initdb --locale=C $PGDATA.new && mv $PGDATA.new $PGDATA; }
chmod 700 $PGDATA && exec postgres -k /tmp -c jit=off
"""


def create_database(kube, storage_class):
    labels = {"app": "db"}
    main = {"name": "main", "image": POSTGRESQL.name, "command": ["sh", "-c", SERVE],
            "env": [{"name": "PGDATA", "value": "/data/db"}],
            "volumeMounts": [{"name": "data", "mountPath": "/data"}],
            "resources": {"requests": {"memory": "256Mi"}},
            # On SIGTERM alone it would wait for its clients.
            "lifecycle": {"preStop": {"exec": {"command": ["pg_ctl", "stop", "--mode=fast"]}}},
            "readinessProbe": {"exec": {"command": ["pg_isready"]}, "periodSeconds": 3,
                               "timeoutSeconds": 60}}
    kube.create({
        "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"},
        "spec": {"selector": {"matchLabels": labels},
                 "template": {"metadata": {"labels": labels},
                              "spec": {"containers": [main], "securityContext": {"fsGroup": 999}}},
                 "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": {
                     "accessModes": ["ReadWriteOnce"], "storageClassName": storage_class,
                     "resources": {"requests": {"storage": "64Mi"}}}}]}})


def query(kube, statement, check=True):
    return kube.kubectl("exec", POD, "--", "psql", "-Atqc", statement, check=check).stdout.split()


def wait_until_serving(kube, before=None):
    def serves(seen):
        return is_ready(seen) and (not before or task_id(seen) != task_id(before))

    manifest = wait_for("the database", lambda: kube.get("pods", POD), until=serves, timeout=300)
    wait_for("its answer", lambda: query(kube, "select 1", check=False))
    return manifest


def survive(cluster, kube, disruption):
    """Commits rows one by one until the disruption ends that. Each row that was acknowledged must
    be there afterwards. Returns the pod as it was before and as it is after."""
    before = wait_until_serving(kube)
    query(kube, "create table if not exists rows (id serial)")
    inserts = "while psql -Atqc 'insert into rows default values returning id'; do :; done"
    client = cluster.hub.start("client",
                               *kube.kubectl_command("exec", POD, "--", "sh", "-c", inserts))

    def acknowledged():
        return {word for word in client.output().split("\n") if word.isdigit()}

    wait_for("rows to be committed", acknowledged, until=lambda rows: len(rows) >= 20)
    assert client.running
    disruption(cluster.node(before["spec"]["nodeName"]))
    client.wait()
    after = wait_until_serving(kube, before)
    assert acknowledged() - set(query(kube, "select id from rows")) == set()
    print(f"{len(acknowledged())} rows outlasted {disruption.__name__}")
    return before, after


def assert_keeps_every_row(cluster, kube):
    def drain(node):
        kube.kubectl("drain", node.name, "--pod-selector=app=db", timeout=300)

    def kill_and_move(node):
        """The pod is deleted while no minion runs, so the next one finds only its mounts."""
        kube.kubectl("cordon", node.name)
        cluster.scheduler.stop()
        kill_minion(node)
        kube.delete("pods", POD, grace=0)
        cluster.scheduler.start()

    for disruption, moves in ((drain, True), (kill_minion, False), (kill_and_move, True)):
        before, after = survive(cluster, kube, disruption)
        assert (after["spec"]["nodeName"] != before["spec"]["nodeName"]) == moves
        kube.kubectl("uncordon", before["spec"]["nodeName"])
    kube.delete("statefulsets", "db")
    kube.wait_until_gone("pods", POD)
