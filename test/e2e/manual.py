"""The commands that the manual gives, so that tests can run them as they are written."""

import re

from cluster import REPOSITORY


def commands_in(page, containing):
    """The one block of shell commands in that page of docs/ that has those words."""
    text = (REPOSITORY / "docs" / page).read_text()
    [block] = [each for each in re.findall(r"```sh\n(.*?)```", text, re.S) if containing in each]
    return block
