"""The node's HTTPS API, through a real kubectl and API server, and directly."""
