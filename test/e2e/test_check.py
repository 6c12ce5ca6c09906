"""`minion check`, as a user runs it."""

import gzip
import io
import json
import os
import subprocess
import zipfile

import pytest

from cluster import binary, scaled
from cluster.minion import is_sanitized

WEB = """\
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
  - name: main
    image: web:1
"""
DB = WEB.replace("web", "db")


def check(*arguments, cwd=None, stdin=""):
    return subprocess.run([binary("minion"), "check", *arguments], cwd=cwd, input=stdin, text=True,
                          capture_output=True, timeout=scaled(60), check=False)


def names(result):
    return [pod["metadata"]["name"] for pod in json.loads(result.stdout)["items"]]


class Pipe(io.BytesIO):
    """Makes zipfile put sizes after the data, as Go's and macOS's archivers do."""

    def seek(self, *_):
        raise OSError("not seekable")


def zip_of(files):
    stream = Pipe()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def test_json_is_one_pod_list_that_reads_back(tmp_path):
    (tmp_path / "web.yaml").write_text(WEB + "    resources: {limits: {cpu: 0.5}}\n")
    result = check("--json", tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert json.loads(result.stdout) == {"apiVersion": "v1", "kind": "PodList", "items": [{
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "namespace": "default"},
        "spec": {"containers": [
            {"name": "main", "image": "web:1", "resources": {"limits": {"cpu": "0.5"}}}]}}]}
    assert check("--json", "-", stdin=result.stdout).stdout == result.stdout


@pytest.mark.smoke
def test_every_kind_of_source_is_read(tmp_path):
    (tmp_path / "web").write_text(WEB, encoding="utf-16", newline="\r\n")
    (tmp_path / "db.zip").write_bytes(zip_of({
        "./": "", "pods/größe.yaml": DB, "__MACOSX/pods/._größe.yaml": b"\0\5\26\7"}))
    listed = check("--json", "-", stdin=WEB.replace("web", "old")).stdout
    (tmp_path / "list.json").write_text(listed)
    result = check("web", "db.zip", "list.json", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == ["web: pod default/web is valid",
                                          "db.zip/pods/größe.yaml: pod default/db is valid",
                                          "list.json: pod default/old is valid"]


def test_an_error_fails_the_check_and_hides_no_other_file(tmp_path):
    (tmp_path / "pods").mkdir()
    (tmp_path / "pods/db.yaml").write_text(DB)
    (tmp_path / "pods/web.yaml").write_text(WEB + "    comand: [sh]\n")
    result = check("--json", "missing", "pods", cwd=tmp_path)
    assert (result.returncode, names(result)) == (1, ["db"])
    assert result.stderr.splitlines() == [
        "error: cannot read missing: No such file or directory",
        "error: pods/web.yaml, line 8: spec.containers[0].comand: unknown field "
        '(did you mean "command"?)']


def test_warnings_do_not_fail_the_check(tmp_path):
    (tmp_path / "web.yaml").write_text(WEB + "  volumes: [{name: v, flocker: {datasetName: d}}]\n")
    (tmp_path / "web.yaml.backup").write_text(WEB)
    result = check("--json", tmp_path)
    assert (result.returncode, names(result)) == (0, ["web"])
    assert [line.split(":")[0] for line in result.stderr.splitlines()] == ["warning"] * 2


def test_a_path_is_required():
    result = check()
    assert result.returncode == 2
    assert "name a file, a directory or a zip" in result.stderr


def nested_aliases():
    return "- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


def many_large_files():
    pod = WEB + "    args: [" + "a," * 45_000 + "]\n"
    return zip_of({f"{n}.yaml": pod.replace("web", f"web{n}") for n in range(40)})


@pytest.mark.parametrize("content, error", [
    (lambda: zip_of({"a": bytes(100 << 20)}), "is larger than 1Mi"),
    (lambda: gzip.compress(bytes(100 << 20), 1), "it is a gzip; unpack it"),
    (lambda: zip_of({f"{n}": "" for n in range(30_000)}), "more than 1000 files"),
    (lambda: nested_aliases().encode(), "past the limit of 50000 values"),
    (lambda: b"[" * 1_000_000, "nested more than 64 deep"),
    (many_large_files, "the source is past its limit"),
], ids=["zip", "gzip", "entries", "aliases", "nesting", "values"])
def test_what_is_past_a_limit_is_refused_within_the_executors_memory(tmp_path, content, error):
    (tmp_path / "input").write_bytes(content())
    # A sanitizer reserves terabytes at the start, so its builds cannot run under a limit.
    limit = [] if is_sanitized() else ["prlimit", f"--data={40 << 20}"]
    result = subprocess.run([*limit, binary("minion"), "check", tmp_path / "input"], text=True,
                            capture_output=True, timeout=scaled(60), check=False)
    assert result.returncode == 1
    assert error in result.stderr


def test_a_pipe_in_a_directory_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    result = check(tmp_path)
    assert result.returncode == 1
    assert "neither a file nor a directory" in result.stderr
