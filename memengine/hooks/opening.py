"""A hook's memory: the store itself, or a server in front of it."""

from typing import TYPE_CHECKING, Any, TypeAlias

from memengine.hooks.place import Place

if TYPE_CHECKING:
    from memengine.hooks.remote import RemoteMemory
    from memengine.memory import Memory

AnyMemory: TypeAlias = "Memory | RemoteMemory"


def open_memory(place: Place, **settings: Any) -> AnyMemory:
    if place.url:
        from memengine.hooks.remote import RemoteMemory

        return RemoteMemory(place)
    from memengine.memory import Memory

    return Memory(place.store, namespace=place.namespace, config=place.config, **{"background": False, **settings})
