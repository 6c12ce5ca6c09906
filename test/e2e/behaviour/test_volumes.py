"""Every kind of volume, and the ways to mount one."""

import base64
import json

import pytest

from pods import container

from .case import idle_after, mounted, shell, volume

ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


def reading(case, script, source, **spec):
    """What a script prints in a pod that has the volume at /v, as its working directory."""
    return case.output(container(script, workingDir="/v", **mounted("v")),
                       volumes=[volume("v", **source)], **spec)


def at(path, name="v", **fields):
    return {"name": name, "mountPath": path, **fields}


def host_path(path, kind="DirectoryOrCreate"):
    return {"hostPath": {"path": path, "type": kind}}


def field(path, name):
    return {"path": path, "fieldRef": {"fieldPath": name}}


def claims_of(token):
    return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))


def watching(case, script, **spec):
    """A pod that has begun to run a script over and over, and that ends when that succeeds."""
    mounts = spec.pop("mounts", [at("/v")])
    pod = case.once(container(f"until {script}; do touch /tmp/looked; sleep 0.5; done",
                              volumeMounts=mounts, readinessProbe={
                                  **shell("test -e /tmp/looked"), "periodSeconds": 2}), **spec)
    pod.ready()
    return pod


def test_an_empty_dir_is_open_to_every_user(case):
    lines = reading(case, "stat -c %a .; ls -A; echo written >file; cat file", {"emptyDir": {}},
                    securityContext={"runAsUser": 1000})
    assert lines == ["777", "written"]


def test_an_empty_dir_in_memory_has_its_size_limit(case):
    kind, size, written = reading(
        case, "stat -f -c %T .; df -k . | awk 'END {print $2}'; "
        "dd if=/dev/zero of=big bs=1M count=3 2>/dev/null; echo $?; rm big",
        {"emptyDir": {"medium": "Memory", "sizeLimit": "2Mi"}})
    assert (kind, size, written) == ("tmpfs", "2048", "1")


def test_a_read_only_mount(case):
    pod = case.once(container("touch /open/file; ls /shut; touch /shut/other 2>&1 || true",
                              volumeMounts=[at("/open"), at("/shut", readOnly=True)]),
                    volumes=[volume("v")])
    assert pod.output() == ["file", "touch: /shut/other: Read-only file system"]


def test_one_mount_inside_another(case):
    case.config_map("files", note="inner")
    assert case.output(container("cat /v/a/b/note", volumeMounts=[at("/v/a/b", "files"), at("/v")]),
                       volumes=[volume("v"), volume("files", configMap={"name": "files"})]) == [
        "inner"]


def test_a_host_path_outlives_its_pod(case):
    assert reading(case, "stat -c %a .; echo kept >file", host_path(case.host_dir)) == ["755"]
    case.kube.kubectl("delete", "pod", "test")
    assert case.output(container("cat /dir/file /file /untyped/file",
                                 **mounted("dir", "file", "untyped")), volumes=[
        volume("dir", **host_path(case.host_dir, "Directory")),
        volume("file", **host_path(f"{case.host_dir}/file", "File")),
        volume("untyped", **host_path(case.host_dir, ""))]) == ["kept"] * 3


def test_a_host_path_can_be_a_new_file_or_a_device(case):
    reading(case, "true", host_path(case.host_dir), name="first")
    assert case.output(container("stat -c '%F %a' /file /device", **mounted("file", "device")),
                       volumes=[volume("file", **host_path(f"{case.host_dir}/new", "FileOrCreate")),
                                volume("device", **host_path("/dev/null", "CharDevice"))]) == [
        "regular empty file 644", "character special file 666"]


@pytest.mark.parametrize("kind, noun", [
    ("Directory", "directory"), ("File", "file"), ("Socket", "socket file"),
    ("BlockDevice", "block device")], ids=lambda word: word.split()[0])
def test_a_host_path_of_the_wrong_type_holds_the_pod_back(case, kind, noun):
    pod = case.start(container(**mounted("v")),
                     volumes=[volume("v", **host_path("/dev/null", kind))])
    assert pod.warning("FailedMount") == ('MountVolume.SetUp failed for volume "v" : hostPath type '
                                          f"check failed: /dev/null is not a {noun}")
    pod.waiting("ContainerCreating")


def test_a_config_map_is_read_only_files_behind_links(case):
    case.create("ConfigMap", "files", data={"text": "é\n"}, binaryData={"bytes": "AP8K"})
    assert reading(case, "ls; cat text; xxd -p bytes; stat -Lc %a text; readlink text; "
                   "touch new 2>&1 || true", {"configMap": {"name": "files"}}) == [
        "bytes", "text", "é", "00ff0a", "644", "..data/text", "touch: new: Read-only file system"]


@pytest.mark.parametrize("kind, key", [("configMap", "name"), ("secret", "secretName")],
                         ids=["configMap", "secret"])
def test_items_and_modes(case, kind, key):
    (case.secret if kind == "secret" else case.config_map)("files", a="1\n", b="2\n", c="3\n")
    assert reading(case, "ls; cat deep/er/a b; stat -Lc %a deep/er/a b", {kind: {
        key: "files", "defaultMode": 0o440,
        "items": [{"key": "a", "path": "deep/er/a"}, {"key": "b", "path": "b", "mode": 0o755}]}}
    ) == ["b", "deep", "1", "2", "440", "755"]


def test_a_secret_is_kept_in_memory(case):
    case.secret("keys", key="s3cret\n")
    assert reading(case, "cat key; stat -f -c %T .", {"secret": {"secretName": "keys"}}) == [
        "s3cret", "tmpfs"]


def test_optional_sources_and_keys_may_be_missing(case):
    case.config_map("files", a="1")
    items = [{"key": key, "path": key} for key in ("a", "absent")]
    assert case.output(container("ls /keys; ls /files", **mounted("keys", "files")), volumes=[
        volume("keys", secret={"secretName": "absent", "optional": True}),
        volume("files", configMap={"name": "files", "optional": True, "items": items})]) == ["a"]


@pytest.mark.patient
def test_a_pod_waits_for_a_missing_volume_source(case):
    pod = case.once(container("cat /v/key", **mounted("v")),
                    volumes=[volume("v", secret={"secretName": "late"})])
    assert pod.warning("FailedMount", "not found") == (
        'MountVolume.SetUp failed for volume "v" : secret "late" not found')
    pod.waiting("ContainerCreating")
    case.secret("late", key="found")
    assert pod.output() == ["found"]


def test_a_pod_waits_for_a_missing_item(case):
    case.config_map("files", a="1")
    pod = case.start(container(**mounted("v")), volumes=[volume("v", configMap={
        "name": "files", "items": [{"key": "absent", "path": "a"}]})])
    pod.warning("FailedMount", "configmap references non-existent config key: absent")


@pytest.mark.patient
def test_an_update_appears_at_once_but_not_through_a_sub_path(case):
    case.config_map("files", a="old\n", b="old\n", dropped="old\n")
    pod = watching(case, "grep -q new /v/a && cat /v/b /pinned && sleep 1 && ls /v",
                   mounts=[at("/v"), at("/pinned", subPath="a")],
                   volumes=[volume("v", configMap={"name": "files"})])
    case.kube.patch("configmaps", "files",
                    {"data": {"a": "new\n", "b": "new\n", "added": "new\n", "dropped": None}})
    assert pod.output() == ["new", "old", "a", "added", "b"]


@pytest.mark.patient
def test_an_optional_secret_appears_when_it_is_made(case):
    pod = watching(case, "cat /v/key 2>/dev/null",
                   volumes=[volume("v", secret={"secretName": "late", "optional": True})])
    case.secret("late", key="found")
    assert pod.output() == ["found"]


def test_a_downward_api_volume(case):
    memory = {"path": "memory", "resourceFieldRef": {
        "containerName": "main", "resource": "limits.memory", "divisor": "1Mi"}}
    assert case.output(
        container("cd /v; for f in name labels note memory; do cat $f; echo; done", **mounted("v"),
                  resources={"limits": {"memory": "48Mi"}}),
        metadata={"labels": {"b": "2", "a": "1"}, "annotations": {"note": 'say "hi"'}},
        volumes=[volume("v", downwardAPI={"items": [
            field("name", "metadata.name"), field("labels", "metadata.labels"),
            field("note", "metadata.annotations['note']"), memory]})]) == [
        "test", 'a="1"', 'b="2"', 'say "hi"', "48"]


@pytest.mark.patient
def test_a_downward_api_volume_follows_the_annotations(case):
    pod = watching(case, "grep ^note= /v/all", volumes=[
        volume("v", downwardAPI={"items": [field("all", "metadata.annotations")]})])
    pod.patch({"metadata": {"annotations": {"note": 'two\n"lines"'}}})
    assert pod.output() == [r'note="two\n\"lines\""']


def test_a_projected_volume_joins_its_sources(case):
    case.config_map("files", a="map\n")
    case.secret("keys", key="secret\n")
    assert reading(case, "stat -Lc %a a in/b; cat a in/b name", {"projected": {
        "defaultMode": 0o400, "sources": [
            {"configMap": {"name": "files"}},
            {"secret": {"name": "keys", "items": [{"key": "key", "path": "in/b", "mode": 0o444}]}},
            {"downwardAPI": {"items": [field("name", "metadata.name")]}}]}}) == [
        "400", "444", "map", "secret", "test"]


def test_the_service_account_volume_holds_a_token_that_works(case):
    case.create("ServiceAccount", "robot")
    pod = case.start(serviceAccountName="robot")
    pod.ready()
    namespace, token, authority = pod.run(
        f"cd {ACCOUNT}; cat namespace; echo; cat token; echo; cat ca.crt").split("\n", 2)
    assert namespace == case.namespace
    assert authority == case.kube.get("configmaps", "kube-root-ca.crt")["data"]["ca.crt"]
    review = case.kube.create({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview",
                               "metadata": {}, "spec": {"token": token}})
    assert review["status"]["user"]["username"] == f"system:serviceaccount:{namespace}:robot"
    assert claims_of(token)["kubernetes.io"]["pod"]["uid"] == pod.uid


def test_a_pod_can_do_without_a_token(case):
    assert case.output(container(f"test -e {ACCOUNT} || echo none"),
                       automountServiceAccountToken=False) == ["none"]


TOKEN = {"projected": {"sources": [{"serviceAccountToken": {
    "path": "token", "audience": "vault", "expirationSeconds": 600}}]}}


def test_a_projected_token_has_its_audience_and_belongs_to_the_pods_user(case):
    owner, token = reading(case, "stat -Lc '%u %a' token; cat token", TOKEN,
                           securityContext={"runAsUser": 1000})
    claims = claims_of(token)
    assert (owner, claims["aud"], claims["exp"] - claims["iat"]) == ("1000 600", ["vault"], 600)


@pytest.mark.full
@pytest.mark.patient
def test_a_token_is_replaced_before_it_expires(case):
    """The shortest life that the API server gives a token is ten minutes."""
    pod = case.once(container("cp /v/token /tmp; while cmp -s /v/token /tmp/token; do sleep 2; "
                              "done; cat /tmp/token; echo; cat /v/token", **mounted("v")),
                    volumes=[volume("v", **TOKEN)])
    pod.reaches("to see a new token", lambda seen: seen["status"]["phase"] == "Succeeded", 700)
    old, new = map(claims_of, pod.output())
    assert old["iat"] < new["iat"] < old["exp"]


def add_claim(case, **source):
    size = {"storage": "1Gi"}
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": case.namespace}
    case.create("PersistentVolume", case.namespace, spec={
        **common, **source, "capacity": size,
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [{
            "key": "kubernetes.io/hostname", "operator": "In", "values": [case.node_name]}]}]}}})
    case.create("PersistentVolumeClaim", "data", spec={**common, "resources": {"requests": size}})


@pytest.mark.patient
@pytest.mark.parametrize("kind", ["local", "hostPath"])
def test_a_claim_leads_to_its_volume(case, kind):
    reading(case, "echo kept >file", host_path(case.host_dir), name="first")
    add_claim(case, **{kind: {"path": case.host_dir}})
    assert reading(case, "cat file; echo more >>file",
                   {"persistentVolumeClaim": {"claimName": "data"}}, name="second") == ["kept"]
    assert reading(case, "cat file; touch file 2>&1 || true",
                   {"persistentVolumeClaim": {"claimName": "data", "readOnly": True}}) == [
        "kept", "more", "touch: file: Read-only file system"]


def test_a_sub_path_is_made_and_can_come_from_variables(case):
    assert case.output(container(
        "touch /plain/a /named/b; cd /v; find . -type f | sort", env=[
            {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        volumeMounts=[at("/v"), at("/plain", subPath="x/y"), at("/named", subPathExpr="of/$(POD)")],
        securityContext={"runAsUser": 1000}), volumes=[volume("v")]) == ["./of/test/b", "./x/y/a"]


def test_a_sub_path_may_follow_a_link_inside_its_volume(case):
    assert case.output(container("cat /part/file", volumeMounts=[at("/part", subPath="link")]),
                       initContainers=[container("cd /v; mkdir real; echo in >real/file; "
                                                 "ln -s real link", "init", **mounted("v"))],
                       volumes=[volume("v")]) == ["in"]


def test_a_sub_path_cannot_leave_its_volume(case):
    reading(case, "mkdir inside outside; ln -s ../outside inside/link", host_path(case.host_dir),
            name="first")
    pod = case.start(container(volumeMounts=[at("/part", subPath="link")]),
                     volumes=[volume("v", **host_path(f"{case.host_dir}/inside"))])
    assert "subPath" in pod.waiting("CreateContainerConfigError")


def test_fs_group_owns_the_pods_volumes_but_no_host_path(case):
    case.secret("keys", key="s3cret\n")
    assert case.output(
        container("touch /v/new; stat -Lc '%g %a' /v /v/new /keys/key /host; cat /keys/key; id -G",
                  **mounted("v", "keys", "host")),
        securityContext={"runAsUser": 1000, "runAsGroup": 1000, "fsGroup": 2000},
        volumes=[volume("v"), volume("keys", secret={"secretName": "keys", "defaultMode": 0o400}),
                 volume("host", **host_path(case.host_dir))]) == [
        "2000 2777", "2000 644", "2000 440", "0 755", "s3cret", "1000 2000"]


def test_the_containers_of_a_pod_share_dev_shm(case):
    pod = case.once(container(idle_after("echo shared >/dev/shm/note"), "writer"),
                    container("until cat /dev/shm/note 2>/dev/null; do sleep 0.5; done"))
    pod.terminated()
    assert pod.logs() == "shared\n"


def test_a_csi_volume_waits_for_its_driver(case):
    pod = case.start(container(**mounted("v")), volumes=[volume("v", csi={"driver": "csi.test"})])
    pod.warning("FailedMount", "csi.test")
