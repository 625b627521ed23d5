"""A real Home Assistant core, for test_home_assistant.py. It runs in Home Assistant's own Python.

    python home_assistant.py CONFIG_FOLDER BROKER_PORT

It loads MQTT, automations and nothing else, and prints each change of state and each action as a
line of JSON. It has no web server, installs nothing and connects only to the broker on loopback.
"""

import asyncio
import json
import logging
import sys
from types import SimpleNamespace

from homeassistant import bootstrap, config, config_entries, core, loader
from homeassistant.core_config import async_process_ha_core_config
from homeassistant.setup import async_setup_component

ACTIONS = ("light.turn_on", "light.turn_off", "notify.notify")


def say(**fields):
    print(json.dumps(fields, default=str), flush=True)


@core.callback
def report_state(event):
    if state := event.data["new_state"]:
        say(entity=state.entity_id, state=state.state, attributes=dict(state.attributes))


@core.callback
def report_action(call):
    say(action=f"{call.domain}.{call.service}", data=dict(call.data))


async def main(folder, port):
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    settings = await config.async_hass_config_yaml(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, settings)
    assert await bootstrap.async_load_base_functionality(hass)
    await async_process_ha_core_config(hass, {})
    hass.config.components.add("http")
    hass.config.components.add("file_upload")
    hass.http = SimpleNamespace(register_view=lambda view: None)

    hass.bus.async_listen("state_changed", report_state)
    for action in ACTIONS:
        hass.services.async_register(*action.split("."), report_action)
    for domain in ("homeassistant", "automation"):
        assert await async_setup_component(hass, domain, settings), domain
    broker = config_entries.ConfigEntry(
        domain="mqtt",
        title="broker",
        data={"broker": "127.0.0.1", "port": int(port), "protocol": "5"},
        options={},
        source="user",
        version=2,
        minor_version=1,
        unique_id=None,
        discovery_keys={},
        subentries_data=None,
    )
    await hass.config_entries.async_add(broker)
    await hass.async_start()
    say(started=broker.state.value)
    await asyncio.Event().wait()


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    asyncio.run(main(*sys.argv[1:]))
