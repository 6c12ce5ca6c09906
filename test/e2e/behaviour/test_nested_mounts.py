"""Mounts inside mounts that are read-only."""

import pytest

from pods import container

from .case import volume
from .test_volumes import ACCOUNT, at, field, host_path, watching

OUTER = {
    "configMap": {"configMap": {"name": "outer"}},
    "secret": {"secret": {"secretName": "outer"}},
    "downwardAPI": {"downwardAPI": {"items": [field("conf", "metadata.name")]}},
    "projected": {"projected": {"sources": [{"configMap": {"name": "outer"}}]}},
}


def test_volumes_inside_each_kind_of_projected_volume(case):
    case.config_map("outer", conf="outer")
    case.secret("outer", conf="outer")
    case.secret("keys", key="inner\n")
    mounts = [mount for kind in map(str.lower, OUTER) for mount in (
        at(f"/in/{kind}/tls", "keys"), at(f"/in/{kind}", kind),
        at(f"/in/{kind}/deep/er", "work", subPath=kind), at(f"/in/{kind}/tls/again", "work"))]
    assert case.output(
        container("for d in /in/*; do cd $d; touch deep/er/new; echo * `cat tls/key` "
                  "tls/again/${d#/in/}/*; done", volumeMounts=mounts),
        volumes=[volume("keys", secret={"secretName": "keys"}), volume("work"),
                 *(volume(kind.lower(), **source) for kind, source in OUTER.items())]) == [
        f"conf deep tls inner tls/again/{kind}/new" for kind in sorted(map(str.lower, OUTER))]


def test_a_secret_can_hold_the_service_accounts_mount(case):
    case.secret("keys", key="mine\n")
    assert case.output(container(f"cat /var/run/secrets/key {ACCOUNT}/namespace",
                                 volumeMounts=[at("/var/run/secrets")]),
                       volumes=[volume("v", secret={"secretName": "keys"})]) == [
        "mine", case.namespace]


@pytest.mark.patient
def test_a_nested_mount_hides_a_key_and_outlasts_updates(case):
    case.config_map("outer", conf="old\n", first="hidden\n")
    case.secret("keys", key="inner\n")
    pod = watching(case, "grep -q new /v/conf && sleep 1 && cat /v/first/key /v/later/in/key",
                   mounts=[at("/v"), at("/v/first", "keys"), at("/v/later/in", "keys")],
                   volumes=[volume("v", **OUTER["configMap"]),
                            volume("keys", secret={"secretName": "keys"})])
    case.kube.patch("configmaps", "outer", {"data": {"conf": "new\n", "first": "y", "later": "x"}})
    assert pod.output() == ["inner", "inner"]


def test_the_files_of_etc_cover_the_keys_of_their_names(case):
    case.create("ConfigMap", "outer", data=dict.fromkeys(
        ["conf", "hostname", "hosts", "resolv.conf"], "key\n"))
    assert case.output(
        container("cd /etc; grep -l '^key$' *; cat hostname", volumeMounts=[at("/etc")]),
        volumes=[volume("v", **OUTER["configMap"])]) == ["conf", "test"]


def test_any_other_read_only_volume_must_have_the_mount_point(case):
    def nesting(source, name, **spec):
        return case.once(
            container("touch /v/in/file && ls /v/in",
                      volumeMounts=[at("/v", readOnly=True), at("/v/in", "inner")]),
            volumes=[volume("v", **source), volume("inner")], name=name, **spec)

    prepared = nesting({}, "prepared", initContainers=[
        container("mkdir /v/in", "init", volumeMounts=[at("/v")])])
    for pod in (nesting({}, "empty"), nesting(host_path(case.host_dir), "host")):
        ended = pod.terminated()
        assert (ended["reason"], ended["exitCode"]) == ("StartError", 128)
        assert "read-only file system" in ended["message"]
    assert prepared.output() == ["file"]
