"""The .deb packages and the tarball, installed where the checkout cannot be seen."""

import os
import re
import shutil
import subprocess

import pytest

from cluster import REPOSITORY
from cluster.commands import require_program, run
from cluster.release import released_packages
from installed import PROGRAMS, PrivateRoot, make_packages, run_main_job_from
from manual import commands_in

pytestmark = [pytest.mark.static_binary, pytest.mark.root]

# Machines made for containers often leave manuals out. The trigger that indexes them is slow.
DPKG = "dpkg --path-include='*' --no-triggers"
INSTALL = f"{DPKG} --install *.deb"
UNITS = [f"{program}.service" for program in PROGRAMS]


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    directory = tmp_path_factory.mktemp("packages")
    make_packages(directory)
    return directory


@pytest.fixture
def root(new_cluster, packages):
    root = PrivateRoot(new_cluster.hub)
    root.receive(*packages.iterdir())
    return root


def assert_usable(root, prefix):
    require_program("systemd-analyze", "systemd")
    require_program("man", "man-db")
    verified = root.run("systemd-analyze", "verify", "--recursive-errors=no", *UNITS,
                        "minion-gateway.service")
    assert verified.stdout + verified.stderr == ""
    zsh_folders = root.run("zsh", "-fc", "print -l $fpath").stdout.split()
    for program in PROGRAMS:
        assert root.shell(f"command -v {program}").stdout == f"{prefix}/bin/{program}\n"
        assert "--log-level=LEVEL" in root.run("man", program).stdout
        assert any(root.path(f"{folder}/_{program}").exists() for folder in zsh_folders)
    root.shell(". /etc/default/minion; export MINION_CONFIG; minion run --dry-run")
    assert root.path("/etc/minion/pods").is_dir()
    assert root.path(f"{prefix}/share/minion/rbac.yaml").exists()
    assert root.run("systemctl", "is-enabled", *UNITS, check=False).stdout.split() == [
        "disabled", "disabled"]


def test_the_installed_packages_run_the_main_job(root, new_cluster):
    root.shell(INSTALL)
    assert_usable(root, "/usr")
    run_main_job_from(root, new_cluster, "/lib/systemd/system")


def test_the_scheduler_is_not_installed_without_the_minion_that_it_serves(root):
    refused = root.run("sh", "-c", f"{DPKG} --install minion-scheduler_*.deb", check=False)
    assert refused.returncode != 0 and "Package minion is not installed" in refused.stderr


def test_an_upgrade_keeps_the_settings_and_a_purge_only_the_pods_data(root):
    root.shell(INSTALL)
    settings = root.path("/etc/minion/scheduler.yaml")
    settings.write_text("ha: true\n")
    root.shell("systemctl enable minion-scheduler; mkdir -p /var/lib/minion/volume")
    root.shell(INSTALL)
    assert settings.read_text() == "ha: true\n"
    assert root.run("systemctl", "is-enabled", *UNITS, check=False).stdout.split() == [
        "disabled", "enabled"]

    root.shell(f"{DPKG} --purge minion minion-scheduler")
    assert root.shell("find /etc /usr/bin /usr/share/minion /usr/share/doc/minion -name 'minion*'"
                      " || true").stdout == ""
    assert root.path("/var/lib/minion/volume").exists()


@pytest.mark.full
def test_an_upgrade_from_the_last_release_keeps_the_settings_and_leaves_none_of_its_files(root):
    def installed_files():
        listed = root.run("dpkg", "--listfiles", *PROGRAMS).stdout.split()
        return {path: root.path(path).read_bytes() for path in listed if root.path(path).is_file()}

    root.shell(INSTALL)
    present = installed_files()
    root.shell(f"{DPKG} --purge minion minion-scheduler; mkdir present; mv *.deb present")
    root.receive(*released_packages())
    root.shell(INSTALL)
    assert installed_files()["/usr/bin/minion"] != present["/usr/bin/minion"]
    settings = {"/etc/minion/node.yaml": b"log-level: debug\n",
                "/etc/minion/scheduler.yaml": b"ha: true\n"}
    for path, text in settings.items():
        root.path(path).write_bytes(text)

    # With no terminal, dpkg fails if it has to ask about a setting.
    root.shell(f"cd present; {DPKG} --refuse-downgrade --skip-same-version --install *.deb")
    upgraded, expected = installed_files(), {**present, **settings}
    assert [path for path in upgraded | expected if upgraded.get(path) != expected.get(path)] == []


def test_the_tarball_installs_as_the_manual_says(root):
    root.shell(commands_in("packages.md", "tar --extract").splitlines()[0])
    root.shell(commands_in("packages.md", "systemd-sysusers"))
    assert_usable(root, "/usr/local")
    root.run("id", "minion-scheduler")


@pytest.mark.full
def test_lintian_finds_no_error_or_warning(packages):
    run(require_program("lintian", "lintian"), "--fail-on=error,warning",
        *packages.glob("*.deb"), timeout=300)


def test_the_copyright_file_has_the_notice_of_each_linked_library(root):
    root.shell(INSTALL)
    for program in PROGRAMS:
        text = root.path(f"/usr/share/doc/{program}/copyright").read_text()
        assert "Its notice was not found" not in text
        assert set(re.findall(r"^Library: (\S+)", text, re.M)) >= {
            "curl", "fmtlib", "glibc", "libarchive", "libcgroup", "libnl3", "nghttp2", "openssl",
            "protozero", "rapidjson", "zookeeper"}


@pytest.mark.full
def test_the_units_under_systemd(packages, tmp_path):
    # The packages hold the release build, whatever MINION_BIN_DIR says.
    programs = (REPOSITORY / "build/release/bin" / name for name in PROGRAMS)
    for file in (*packages.glob("*.deb"), *released_packages(), *programs):
        shutil.copy(file, tmp_path)
    result = subprocess.run(
        [REPOSITORY / "test/vm/run", "python3", "-m", "pytest", "test/e2e/installed_units.py"],
        cwd=REPOSITORY, env={**os.environ, "MINION_BIN_DIR": str(tmp_path)},
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 0, result.stdout
