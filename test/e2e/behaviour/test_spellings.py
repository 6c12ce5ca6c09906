"""Paths and names that are not written in their shortest form, or that look like a node's own."""

from pods import container

from .case import volume
from .test_names import resolver
from .test_volumes import at, field, host_path, reading
from .testbed import CLUSTER_DNS


def test_a_mount_path_may_be_spelled_in_any_way(case):
    case.config_map("files", a="1\n")
    paths = {"relative": "/relative", "/trailing/": "/trailing", "//two//slashes": "/two/slashes",
             "/./dot/.": "/dot", "/gone/../back": "/back", "/a:b:ro": "/a:b:ro",
             "/with space,comma": "/with space,comma", "/trailing//./inner/": "/trailing/inner"}
    assert case.output(
        container("cat " + " ".join(f"'{path}/a'" for path in paths.values()),
                  volumeMounts=[at(path) for path in paths]),
        volumes=[volume("v", configMap={"name": "files"})]) == ["1"] * len(paths)


def test_the_last_of_the_mounts_at_one_path_is_seen(case):
    case.config_map("files", first="first\n", last="last\n")
    pod = case.once(
        container("cat /file /etc/resolv.conf; ls /dir; cat /note",
                  terminationMessagePath="//note", volumeMounts=[
                      at("/file", subPath="first"), at("//file", subPath="last"),
                      at("/dir/", "empty"), at("/dir"), at("etc//resolv.conf", subPath="first"),
                      at("/note", subPath="first")]),
        volumes=[volume("v", configMap={"name": "files"}), volume("empty")])
    assert pod.output() == ["last", "first", "first", "last"]


def test_a_sub_path_may_be_spelled_in_any_way(case):
    case.config_map("files", a="1\n")
    assert case.output(
        container("cat /slash /dots /whole/a /expanded/a; touch /whole/in/file",
                  env=[{"name": "HERE", "value": "./"}], volumeMounts=[
                      at("/slash", subPath="a/"), at("/dots", subPath=".//a/."),
                      at("/whole", subPath="."), at("/whole/in", "work"),
                      at("/expanded", subPathExpr="$(HERE)")]),
        volumes=[volume("v", configMap={"name": "files"}), volume("work")]) == ["1"] * 4


def test_host_paths_and_working_directories_may_be_spelled_in_any_way(case):
    pod = case.once(
        container("pwd; touch file; ls /plain/new; printf done >/tmp/last-words",
                  workingDir="//odd/./new/", terminationMessagePath="tmp/./last-words",
                  volumeMounts=[at("/odd"), at("/plain", "plain")]),
        volumes=[volume("v", **host_path(f"/{case.host_dir}/./a:b//")),
                 volume("plain", **host_path(f"{case.host_dir}/a:b"))])
    assert pod.output() == ["/odd/new", "file"]
    assert pod.terminated()["message"] == "done"


def test_the_path_of_an_item_is_cleaned(case):
    case.config_map("files", a="1")
    items = [{"key": "a", "path": path} for path in ("./dot", "slash/", "two//slashes/.")]
    assert reading(case, "find -L * -type f", {"projected": {"sources": [
        {"configMap": {"name": "files", "items": items}},
        {"downwardAPI": {"items": [field("./name/", "metadata.name")]}},
        {"serviceAccountToken": {"path": "token/"}}]}}) == [
        "dot", "name", "slash", "token", "two/slashes"]


def test_a_key_may_have_any_name(case):
    keys = ["a", ".a.new", "a.new", ".a.tmp", "data", ".data", "link", "k" * 253]
    case.create("ConfigMap", "files", data={key: f"{key}\n" for key in keys})
    assert reading(case, f"cat {' '.join(keys)}", {"configMap": {"name": "files"}}) == keys


def test_the_longest_names(case):
    name, label = "p" * 200, "n" * 63
    pod = case.once(
        container("touch /part/file; ls /v/*", label,
                  volumeMounts=[at("/v", label), at("/part", label, subPath="s" * 255)]),
        name=name, volumes=[volume(label, emptyDir={"medium": "Memory"})])
    assert pod.output(label) == ["file"]


def test_the_old_name_of_the_nodes_field(case):
    assert case.output(container("echo $NODE", env=[
        {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.host"}}}])) == [
        case.node_name]


def test_annotations_are_quoted_as_go_does(case):
    assert reading(case, "grep ^note= all", {"downwardAPI": {"items": [
        field("all", "metadata.annotations")]}},
        metadata={"annotations": {"note": "\x1b[1m\a\v\x7f\t\\é<"}}) == [
        r'note="\x1b[1m\a\v\x7f\t\\é<"']


def test_the_search_list_is_cut_to_what_resolvers_take(case):
    domains = [f"{number}" + ".".join(["d" * 62] * 4) for number in range(8)]
    settings = resolver(case, dnsConfig={"searches": domains})
    assert (settings["nameserver"], settings["search"][4:]) == ([CLUSTER_DNS], domains[:7])


def test_a_read_only_root_leaves_the_hosts_file_writable(case):
    assert case.output(
        container("cd /etc; grep ^fe00 hosts; for f in hosts hostname resolv.conf; do "
                  "touch $f 2>/dev/null && echo $f; done; true",
                  securityContext={"readOnlyRootFilesystem": True})) == [
        "fe00::0\tip6-localnet", "fe00::0\tip6-mcastprefix", "fe00::1\tip6-allnodes",
        "fe00::2\tip6-allrouters", "hosts"]
