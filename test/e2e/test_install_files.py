"""The sample settings, the man pages, and the completions in their real shells."""

import os
import pty
import re
import select
import subprocess

import pytest
import yaml

from cluster import REPOSITORY, binary, wait_for
from cluster.commands import clean_environment, require_program, run
from installed import PROGRAMS

PACKAGING = REPOSITORY / "packaging"

# What is typed before the Tab key, and the line afterwards.
COMPLETIONS = {
    "minion doc": "minion doctor",
    "minion --vers": "minion --version",
    "minion logs --fol": "minion logs --follow",
    "minion logs -f pro": "minion logs -f proxy",
    "minion logs --daemon": "minion logs --daemon",
    "minion run --daemon": "minion run --daemonize",
    "minion run --log-level=warn": "minion run --log-level=warning",
    "minion run --config set": "minion run --config settings.yaml",
    "minion run --config=set": "minion run --config=settings.yaml",
    "minion run --port set": "minion run --port set",
    "minion check --json set": "minion check --json settings.yaml",
    "minion-scheduler kami": "minion-scheduler kamikaze",
    "minion-scheduler roll --forc": "minion-scheduler roll --force",
    "minion-scheduler --ha --placement-strategy pa":
        "minion-scheduler --ha --placement-strategy pack",
}


def with_every_example(text):
    return re.sub(r"^#(?=[a-z])", "", text, flags=re.M)


def test_the_node_accepts_its_sample_settings(tmp_path):
    settings = tmp_path / "node.yaml"
    settings.write_text(with_every_example((PACKAGING / "config/node.yaml").read_text()))
    assert "kubeconfig" in yaml.safe_load(settings.read_text())
    run(binary("minion"), "run", f"--config={settings}", "--dry-run")


@pytest.mark.parametrize("sample", ["config/scheduler.yaml", "kubernetes/settings.yaml"])
@pytest.mark.parametrize("left_out", ["issue-node-certificates", "minion-kubeconfig"])
def test_the_scheduler_accepts_its_sample_settings(tmp_path, sample, left_out):
    text = (PACKAGING / sample).read_text()
    text = yaml.safe_load(text).get("data", {}).get("scheduler.yaml", text)
    settings = tmp_path / "scheduler.yaml"
    text = text.replace("/etc/minion/mesos-ca.crt", "/etc/ssl/certs/ca-certificates.crt")
    settings.write_text(with_every_example(text.replace(f"#{left_out}", "# ")))
    result = run(binary("minion-scheduler"), f"--config={settings}",
                 f"--kubeconfig={tmp_path}/absent", check=False)
    # It has got past its flags, a wrong one of which would end it with 2.
    assert result.returncode == 78 and f"{tmp_path}/absent" in result.stderr, result.stderr


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    folder = tmp_path_factory.mktemp("share")
    for program in PROGRAMS:
        run(PACKAGING / "manual", "files", binary(program), folder)
    (folder / "settings.yaml").touch()
    return folder


@pytest.mark.parametrize("program, command", [("minion", "run"), ("minion-scheduler", "roll")])
def test_a_man_page_has_every_flag_and_draws_no_warning(share, program, command):
    page = run(require_program("man", "man-db"), "--warnings=w", "--local-file",
               share / f"man/man1/{program}.1.gz")
    assert page.stderr == ""
    helps = run(binary(program), "--help").stdout + run(binary(program), command, "--help").stdout
    flags = set(re.findall(r"^  (--\S+)", helps, re.M))
    assert flags and flags <= set(page.stdout.split())


def type_into(shell, setup, folder):
    """Types each line and a Tab at a terminal, and returns the commands that were then run."""
    record = folder / f"{shell[0]}.lines"
    record.touch()
    setup += "".join(f'; {name}() {{ echo {name} "$@" >>{record}; }}' for name in PROGRAMS)
    keyboard, terminal = pty.openpty()
    process = subprocess.Popen(
        ["setsid", "--ctty", require_program(shell[0], shell[0]), *shell[1:]], cwd=folder,
        stdin=terminal, stdout=terminal, stderr=terminal,
        env=clean_environment({"HOME": str(folder), "TERM": "xterm"}))
    screen = bytearray()

    def read_screen():
        while select.select([keyboard], [], [], 0)[0]:
            screen.extend(os.read(keyboard, 65536))
        return bytes(screen)

    try:
        os.write(keyboard, f"{setup}; PS1='ready''> '\n".encode())
        for line in COMPLETIONS:
            wait_for("a prompt", read_screen, until=lambda seen: b"ready> " in seen)
            screen.clear()
            done = record.read_text()
            os.write(keyboard, f"{line}\t\n".encode())
            wait_for(f"{line!r} to run", record.read_text, until=lambda text: text != done)
    finally:
        process.kill()
        process.wait()
        os.close(keyboard)
        os.close(terminal)
    return dict(zip(COMPLETIONS, record.read_text().splitlines()))


def test_bash_completes(share):
    setup = "for file in bash-completion/completions/*; do . $file; done"
    assert type_into(["bash", "--norc", "-i"], setup, share) == COMPLETIONS


def test_zsh_completes(share):
    setup = "fpath=($PWD/zsh/site-functions $fpath); autoload compinit; compinit -u -D"
    assert type_into(["zsh", "-f", "-i"], setup, share) == COMPLETIONS


def test_fish_completes(share):
    def complete(line):
        offered = run(require_program("fish", "fish"), "--no-config", "--command",
                      "cd $HOME; for file in fish/*/*; source $file; end; complete -C $argv[1]",
                      line, env={"HOME": str(share)}).stdout.splitlines()
        start, _, word = line.rpartition(" ")
        # It also offers words that merely contain the letters.
        words = [each.split("\t")[0] for each in offered if each.startswith(word)]
        return f"{start} {' '.join(words) or word}"

    assert {line: complete(line) for line in COMPLETIONS} == COMPLETIONS
