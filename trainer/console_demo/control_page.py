"""A page that makes generated people walk up to the simulated door. The console has no such code."""

import secrets
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jinja2
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from device.domain.pin_roles import InputRole
from device.service.simulation import Scene, render_empty_scene
from trainer.console_demo.door import SimulatedDoor
from trainer.console_demo.population import MEMBER, NEWCOMER, SUSPENDED_MEMBER, compute_card, format_name
from trainer.synthetic.irises import render_eye
from trainer.synthetic.scenes import create_live_eye_scene, create_photograph_scene

_STRANGER = 99


def create_control_app(door: SimulatedDoor, console_url: str) -> Starlette:
    template = jinja2.Template(Path(__file__).with_name("control_page.html").read_text(), autoescape=True)
    actions, chosen = _create_actions(door), dict[str, str]()

    async def show_page(request: Request) -> Response:
        if request.method == "GET":
            return HTMLResponse(template.render(actions=actions, chosen=chosen, console_url=console_url))
        form = await request.form()
        if (code := str(form.get("code", ""))).isdecimal():
            door.type_code(code)
        for heading, label in form.items():
            if action := actions.get(heading, {}).get(str(label)):
                action()
                chosen[heading] = str(label)
        return RedirectResponse("/", 303)

    static_files = StaticFiles(packages=[("device.console", "static")])
    return Starlette(routes=[Route("/", show_page, methods=["GET", "POST"]), Mount("/static", static_files)])


def _create_actions(door: SimulatedDoor) -> dict[str, dict[str, Callable[[], None]]]:
    def show_scene(create_scene: Callable[[], Scene]) -> None:
        door.scene = create_scene()

    def show_eye(number: int) -> None:
        door.scene = create_live_eye_scene(number, shot=10 + secrets.randbelow(20))

    def press_button(role: InputRole) -> None:
        door.set_input(role, True)
        time.sleep(0.2)
        door.set_input(role, False)

    return {
        "At the camera": {
            "Nobody": partial(show_scene, lambda: render_empty_scene),
            f"{format_name(MEMBER)}, who is enrolled": partial(show_eye, MEMBER),
            f"{format_name(SUSPENDED_MEMBER)}, who is suspended": partial(show_eye, SUSPENDED_MEMBER),
            f"{format_name(NEWCOMER)}, for you to enrol": partial(show_eye, NEWCOMER),
            "A stranger": partial(show_eye, _STRANGER),
            f"A photograph of {format_name(MEMBER)}": partial(
                show_scene, lambda: create_photograph_scene(render_eye(MEMBER, 60), seed=0)
            ),
        },
        "At the card reader": {
            f"The card of {format_name(MEMBER)}": partial(door.present_card, compute_card(MEMBER)),
            "An unknown card": partial(door.present_card, compute_card(_STRANGER)),
        },
        "At the door": {
            "Open it": partial(door.set_input, "door_contact", True),
            "Shut it": partial(door.set_input, "door_contact", False),
            "Press the exit button": partial(press_button, "exit_button"),
            "Open the enclosure": partial(door.set_input, "tamper", True),
            "Close the enclosure": partial(door.set_input, "tamper", False),
        },
    }
