"""A site's NATS server: its addresses, its logins, and connections to it.

The installer imports `address`, `authority` and `nkeys` on the server's own Python, which may be 3.11
with cryptography 38 and no other library.
"""
