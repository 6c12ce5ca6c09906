"""`minion logrotate` and `minion logs`, on real pipes and file systems."""

import fcntl
import gzip
import random
import re
import select
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from cluster import binary, scaled, wait_for


def minion(*arguments, **options):
    return subprocess.run([binary("minion"), *arguments], capture_output=True, check=False,
                          timeout=scaled(120), **options)


@pytest.fixture
def spawn():
    started = []

    def start(*arguments, **options):
        started.append(subprocess.Popen([binary("minion"), *arguments], bufsize=0, **options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def files_of(log):
    return [*sorted(log.parent.glob(f"{log.stem}-*")), log]


def content_of(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def unread_bytes(pipe):
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)


def read_exactly(pipe, count):
    seen = b""
    while len(seen) < count and select.select([pipe], [], [], scaled(60))[0]:
        if not (more := pipe.read(count - len(seen))):
            break
        seen += more
    return seen


def numbered_lines(count):
    generator = random.Random(1)
    return b"".join(b"%d %s\n" % (n, b"x" * generator.randrange(200)) for n in range(count))


@pytest.mark.parametrize("compress", ["false", "true"])
def test_every_byte_comes_back_from_files_within_the_limit(tmp_path, compress):
    log, text = tmp_path / "logs" / "executor.log", numbered_lines(20_000) + b"\0\xff no end"
    result = minion("logrotate", "--max-log-size=64Ki", "--max-log-backups=0",
                    f"--compress-logs={compress}", log, input=text)
    assert (result.returncode, result.stderr) == (0, b"")

    *backups, _ = files = files_of(log)
    assert sorted(log.parent.iterdir()) == files
    assert b"".join(map(content_of, files)) == text
    for backup in backups:
        assert re.fullmatch(r"executor-\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d\.\d{3}\.log"
                            + (r"\.gz" if compress == "true" else ""), backup.name)
        assert len(content_of(backup)) <= 65536 and content_of(backup).endswith(b"\n")
    assert minion("logs", "executor", f"--root-dir={log.parent}").stdout == text


def test_input_may_be_a_file_and_old_backups_go(tmp_path):
    source, log = tmp_path / "source", tmp_path / "app.log"
    source.write_bytes(numbered_lines(100))
    (tmp_path / "app-2016-10-15T08-30-00.000.log").touch()
    assert minion("logrotate", log, stdin=subprocess.DEVNULL).returncode == 0
    assert files_of(log) == [log]

    with source.open("rb") as file:
        result = minion("logrotate", "--max-log-size=1Ki", "--max-log-backups=2", log, stdin=file)
    assert result.returncode == 0
    assert len(files_of(log)) == 3
    assert source.read_bytes().endswith(b"".join(map(content_of, files_of(log))))


def test_follow_misses_nothing_across_rotations_and_ends_with_its_reader(tmp_path, spawn):
    log, text = tmp_path / "proxy.log", numbered_lines(5_000)
    writer = spawn("logrotate", "--max-log-size=4Ki", "--max-log-backups=0", "--compress-logs", log,
                   stdin=subprocess.PIPE)
    wait_for("the log", log.exists)
    follower = spawn("logs", "proxy", "-f", f"--root-dir={tmp_path}", stdout=subprocess.PIPE)
    for start in range(0, len(text), 100_000):
        piece = text[start:start + 100_000]
        writer.stdin.write(piece)
        assert read_exactly(follower.stdout, len(piece)) == piece
    follower.stdout.close()
    assert follower.wait(scaled(60)) == 0


def test_memory_stays_flat_on_a_line_without_end(tmp_path, spawn):
    writer = spawn("logrotate", "--max-log-size=2Mi", "--max-log-backups=1", tmp_path / "a.log",
                   stdin=subprocess.PIPE)

    def anonymous_kibibytes_after(mebibytes):
        for _ in range(mebibytes):
            writer.stdin.write(b"x" * (1 << 20))
        status = Path(f"/proc/{writer.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s+(\d+)", status)[1])

    before = anonymous_kibibytes_after(8)
    assert anonymous_kibibytes_after(200) < before + 20_000


def test_a_signal_loses_nothing_that_was_sent(tmp_path, spawn):
    log = tmp_path / "a.log"
    writer = spawn("logrotate", "--max-log-size=1Ki", log, stdin=subprocess.PIPE)
    writer.stdin.write(b"first\n")
    wait_for("the first line", log.read_bytes)
    writer.send_signal(signal.SIGHUP)
    writer.stdin.write(b"unfinished")
    writer.terminate()
    assert writer.wait(scaled(60)) == 128 + signal.SIGTERM
    assert log.read_bytes() == b"first\nunfinished"


def test_a_full_disk_blocks_nobody_and_every_byte_is_kept_or_counted(new_cluster, tmp_path, spawn):
    new_cluster.hub.run("mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", tmp_path)
    log = new_cluster.hub.path(tmp_path / "executor.log")
    filler = log.with_name("filler")
    writer = spawn("logrotate", "--max-log-size=64Ki", "--max-log-backups=3", log,
                   stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    line = b"x" * 63 + b"\n"
    early = line * (2 * 1024 + 1)
    writer.stdin.write(early)
    wait_for("two backups", lambda: len(files_of(log)) == 3 and log.read_bytes())
    backups = {path: path.read_bytes() for path in files_of(log)[:-1]}
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(2 << 20))

    flood = line * (30 << 14)
    for start in range(0, len(flood), 1 << 16):
        writer.stdin.write(flood[start:start + (1 << 16)])
    assert b"No space left on device; output is dropped" in writer.stderr.readline()
    wait_for("the pipe to be empty", lambda: unread_bytes(writer.stdin) == 0)
    assert {path: path.read_bytes() for path in files_of(log)[:-1]} == backups

    filler.unlink()
    notice = wait_for("the count", lambda: re.search(
        rb"\S+ WARN  (\d+) bytes of this log were dropped: No space .*\n", log.read_bytes()))
    writer.stdin.write(line)
    writer.stdin.close()
    assert writer.wait(scaled(60)) == 1
    kept = b"".join(map(content_of, files_of(log))).replace(notice[0], b"")
    assert len(kept) + int(notice[1]) == len(early + flood + line)


@pytest.mark.parametrize("arguments, code, message", [
    (["logrotate"], 2, "name one FILE"),
    (["logrotate", "--max-log-size=10", "a.log"], 2, "write a size such as 10Mi"),
    (["logrotate", "--max-log-backup=1", "a.log"], 2, "did you mean --max-log-backups?"),
    (["logrotate", "folder"], 1, "folder is not a regular file"),
    (["logs", "../secret", "--root-dir=."], 2, "name one log, executor or proxy"),
    (["logs", "proxy", "--root-dir=folder"], 1, "there is no folder/proxy.log"),
])
def test_mistakes_are_named(tmp_path, arguments, code, message):
    (tmp_path / "folder").mkdir()
    result = minion(*arguments, cwd=tmp_path, input="", text=True)
    assert result.returncode == code and message in result.stderr
