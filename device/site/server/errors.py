"""The failures of a connection to the site's server."""

from device.domain.errors import EarisError


class ServerUnavailableError(EarisError):
    """No server can be reached and verified, or it fails a request."""


class LoginRefusedError(EarisError):
    """A verified server refuses the login: it is wrong, or has been revoked."""
