"""The web console: the process that faces the network. It holds neither the roster nor the pins."""
