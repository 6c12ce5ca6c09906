"""A stand-in for the Mesos master and agent. README.md says what it models."""
