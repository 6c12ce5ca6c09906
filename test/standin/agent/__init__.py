"""The agent: executors, their updates and their containers."""
