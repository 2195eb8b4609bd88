"""Turning an exception in a background thread into a fault that the door reports."""

import logging

from device.domain.errors import EarisError
from device.domain.events import ComponentStatus

log = logging.getLogger(__name__)


def create_fault_status(component: str, error: Exception) -> ComponentStatus:
    """An unexpected type of exception also has its traceback logged."""
    if isinstance(error, EarisError | OSError):
        return ComponentStatus(component, str(error))
    log.error("unexpected exception in %s", component, exc_info=error)
    return ComponentStatus(component, repr(error))
