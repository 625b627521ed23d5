"""The entities that Home Assistant discovers for each camera."""

from typing import Any, get_args

from liveness.client.protocol import Outcome
from liveness.mqtt.topics import Topics, slug

EXPIRE_AFTER = 3
"""Seconds of silence after which Home Assistant shows an entity as unavailable."""
SHORTEST = 1
"""Home Assistant's timers take only whole seconds. This one ends `live` if the bridge hangs."""
# A stalled broker delivers its backlog later, so the receiver has to check the expiry too.
_FRESH = "value_json.expires_at > as_timestamp(now())"


def announcements(
    topics: Topics, camera: str, *, person: bool, snapshot: bool
) -> dict[str, dict[str, Any] | None]:
    """Return the discovery messages by topic. None removes an entity that is switched off."""

    def of_state(template: str, **more: Any) -> dict[str, Any]:
        return {
            "state_topic": topics.of(camera, "state"),
            "value_template": f"{{{{ {template} }}}}",
            "expire_after": EXPIRE_AFTER,
            **more,
        }

    def flag(condition: str, **more: Any) -> dict[str, Any]:
        return of_state(f"'ON' if {condition} else 'OFF'", **more)

    name = of_state(
        f"value_json.name if value_json.name and {_FRESH} else 'None'", expire_after=SHORTEST
    )
    picture = {"image_topic": topics.of(camera, "snapshot"), "content_type": "image/jpeg"}
    entities = {
        ("binary_sensor", "live"): flag(f"value_json.live and {_FRESH}", off_delay=SHORTEST),
        ("sensor", "state"): of_state(
            f"'undecided' if value_json.live and not {_FRESH} else value_json.state"
        ),
        ("sensor", "reason"): of_state("value_json.reason"),
        ("sensor", "hint"): of_state("value_json.hint or ''"),
        ("binary_sensor", "needs_light"): flag("value_json.needs_light"),
        ("binary_sensor", "drift"): flag(
            "value_json.drift", device_class="problem", entity_category="diagnostic"
        ),
        ("sensor", "attack_attempts"): of_state(
            "value_json.attack_attempts", state_class="total_increasing"
        ),
        ("event", "visit"): {
            "state_topic": topics.of(camera, "visit"),
            "event_types": get_args(Outcome),
            "value_template": "{{ dict(value_json, event_type=value_json.outcome) | tojson }}",
        },
        ("sensor", "last_visit"): {
            "state_topic": topics.of(camera, "last_visit"),
            "json_attributes_topic": topics.of(camera, "last_visit"),
            "value_template": "{{ as_datetime(value_json.start) }}",
            "device_class": "timestamp",
        },
        ("sensor", "person"): name if person else None,
        ("image", "snapshot"): picture if snapshot else None,
    }
    device = f"liveness/{slug(topics.site)}/{slug(camera)}"
    node = f"liveness_{slug(topics.site)}/{slug(camera)}"
    # Written without "_", or the last visit of the camera "a" would be the visit of "a_last".
    return {
        f"{topics.discovery}/{component}/{node}_{entity.replace('_', '-')}/config": fields
        and {
            "name": entity.replace("_", " ").capitalize(),
            "unique_id": f"{device}/{entity}",
            "availability_topic": topics.status,
            "device": {"identifiers": [device], "name": camera, "model": "liveness"},
            **fields,
        }
        for (component, entity), fields in entities.items()
    }
