"""Checks of the stand-in against what the real Mesos was seen to do."""
