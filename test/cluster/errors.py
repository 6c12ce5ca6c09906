"""The error that the local cluster reports to a person."""


class ClusterError(Exception):
    """Something failed for good. The message names the thing and, if there is one, the remedy."""
