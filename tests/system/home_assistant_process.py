"""Runs Home Assistant's core and MQTT integration, in Home Assistant's own virtual environment.

Arguments: CONFIG_DIRECTORY BROKER_SOCKET USERNAME PASSWORD. Each line of stdin is a JSON service call, and
each line of stdout a JSON state change or service result. The `hass` command would load analytics as well.
"""

import asyncio
import json
import logging
import sys
from unittest.mock import AsyncMock, patch

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.auth import auth_manager_from_config
from homeassistant.exceptions import HomeAssistantError
from homeassistant.setup import async_setup_component


def print_record(**record):
    print(json.dumps(record), flush=True)


@core.callback
def print_state_change(event):
    state = event.data["new_state"]
    print_record(
        entity_id=event.data["entity_id"],
        state=state and state.state,
        attributes=dict(state.attributes) if state else {},
    )


async def start_home_assistant(config_directory):
    hass = core.HomeAssistant(config_directory)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    assert await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth_manager_from_config(hass, [], [])
    # The original finds the host's address by connecting a socket to a public one.
    with patch("homeassistant.components.http.async_get_source_ip", AsyncMock(return_value="127.0.0.1")):
        for component in ("homeassistant", "http", "mqtt"):
            assert await async_setup_component(hass, component, {}), f"cannot set up {component}"
    hass.bus.async_listen("state_changed", print_state_change)
    await hass.async_start()
    return hass


async def run_mqtt_config_flow(hass, broker_socket, username, password):
    flow = hass.config_entries.flow
    step = await flow.async_init("mqtt", context={"source": "user"})
    step = await flow.async_configure(step["flow_id"], {"next_step_id": "socket"})
    settings = {"socket": broker_socket, "username": username, "password": password, "other_settings": {}}
    step = await flow.async_configure(step["flow_id"], settings)
    assert step["type"] == "create_entry", step
    assert step["result"].state is config_entries.ConfigEntryState.LOADED


async def serve_until_end_of_input(config_directory, *broker_settings):
    hass = await start_home_assistant(config_directory)
    try:
        await run_mqtt_config_flow(hass, *broker_settings)
        while line := await asyncio.to_thread(sys.stdin.readline):
            try:
                await hass.services.async_call(**json.loads(line), blocking=True)
                print_record(error=None)
            except HomeAssistantError as error:
                print_record(error=repr(error))
    finally:
        await hass.async_stop()


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    asyncio.run(serve_until_end_of_input(*sys.argv[1:]))
