"""The console's pages: each module has the handlers and the endpoints of one."""

from device.console.pages import (
    account,
    camera,
    door,
    enrolment,
    hours,
    log,
    operators,
    people,
    people_import,
    system,
)

ENDPOINTS = [
    *account.ENDPOINTS,
    *door.ENDPOINTS,
    *camera.ENDPOINTS,
    *people_import.ENDPOINTS,  # before those of `people`, whose paths have a parameter
    *people.ENDPOINTS,
    *enrolment.ENDPOINTS,
    *hours.ENDPOINTS,
    *log.ENDPOINTS,
    *system.ENDPOINTS,
    *operators.ENDPOINTS,
]
