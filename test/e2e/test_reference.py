"""docs/reference.md against the programs' --help and their sources."""

import difflib
import re
import shutil

import pytest

from cluster import REPOSITORY, binary
from cluster.commands import run

pytestmark = pytest.mark.smoke

PAGE = REPOSITORY / "docs" / "reference.md"
MANUAL = REPOSITORY / "packaging" / "manual"
# A whole name, or the format of one that is built on the prefix.
NAME_IN_SOURCE = re.compile(r'"k8s\.mesosphere\.io/([\w.-]+)"|"\{\}([^"]+)",\s*(?:\w+::)*kPrefix\b')


def test_the_flags_are_those_of_the_help(tmp_path):
    fresh = shutil.copy(PAGE, tmp_path / "reference.md")
    run(MANUAL, "reference", f"--bin-dir={binary('minion').parent}", f"--page={fresh}")
    changes = "".join(difflib.unified_diff(PAGE.read_text().splitlines(keepends=True),
                                           fresh.read_text().splitlines(keepends=True), n=0))
    if changes:
        pytest.fail("docs/reference.md differs from --help. To write it again, run: "
                    f"packaging/build && packaging/manual reference\n{changes}", pytrace=False)


def names_in_sources():
    """With * for each part that varies."""
    for top in REPOSITORY.iterdir():
        if top.name == "test" or not (top / "CMakeLists.txt").exists():
            continue
        for source in (*top.rglob("*.h"), *top.rglob("*.cpp")):
            for whole, built in NAME_IN_SOURCE.findall(source.read_text()):
                yield re.sub("-$", "-*", whole) or built.replace("{}", "*")


def test_the_annotations_labels_and_taints_are_those_of_the_sources():
    table = PAGE.read_text().partition("\n## Flags")[0]
    documented = {re.sub(r"(?<=[_-])[A-Z]+", "*", name)
                  for name in re.findall(r"^\| `([^`]+)` \|", table, re.M)}
    used = set(names_in_sources())
    missing, stale = sorted(used - documented), sorted(documented - used)
    assert not missing, f"add {missing} to the first table of docs/reference.md"
    assert not stale, f"no source has {stale}; remove them from docs/reference.md"


def reference_for(folder, help_text):
    """Runs the generator on programs that have this help, and one flag for any command."""
    for name in ("minion", "minion-scheduler"):
        (folder / name).write_text(f"""#!/bin/sh
case $1 in
  --version) echo {name} 1 ;;
  --help) printf '%s' '{help_text}' ;;
  *) printf 'usage: %s\\n\\nIt works.\\n\\nFlags:\\n  --of-%s\\n      Its own.\\n' "$1" "$1" ;;
esac""")
        (folder / name).chmod(0o755)
    page = shutil.copy(PAGE, folder / "reference.md")
    result = run(MANUAL, "reference", f"--bin-dir={folder}", f"--page={page}", check=False)
    return result, page.read_text()


def test_a_program_may_have_both_commands_and_flags(tmp_path):
    result, page = reference_for(tmp_path, """usage: program [FLAG...]

It works.

Commands:
  new  Is found, though its summary
       takes two lines

Flags:
  -s, --side=a|b  (default a)
      Takes * or <b>,
      as --other does.
""")
    assert result.returncode == 0, result.stderr
    assert r"| `-s, --side=a\|b` | `a` | Takes \* or \<b>, as `--other` does. |" in page
    assert "### minion-scheduler new" in page and "| `--of-new` |  | Its own. |" in page


def test_a_flag_in_an_unknown_layout_is_an_error_and_not_left_out(tmp_path):
    result, page = reference_for(tmp_path, "usage: program\n\nIt works.\n\nFlags:\n  --odd  Text\n")
    assert result.returncode == 1 and "--odd  Text" in result.stderr
    assert page == PAGE.read_text()
