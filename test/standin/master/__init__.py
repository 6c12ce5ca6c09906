"""The master: frameworks, agents, offers and the operator's views."""
