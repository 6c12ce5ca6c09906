"""Minion and its peers, measured in turn in one run. docs/performance.md has the method."""
