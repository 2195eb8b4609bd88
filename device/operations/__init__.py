"""Every action of an operator, written once for the CLI, the Python API and the service."""
