"""The chosen branch of a conversation in which answers were regenerated or questions edited."""

from collections.abc import Mapping

from memengine.errors import FormatError


def path_to(leaf: str, parents: Mapping[str, str | None], place: str) -> list[str]:
    """The ids from the root down to `leaf`."""
    path: dict[str, None] = {}
    node: str | None = leaf
    while node is not None:
        if node in path or node not in parents:
            fault = "is its own ancestor" if node in path else "is missing"
            raise FormatError(f"{place} has a broken thread: message {node!r:.50} {fault}. Export it again.")
        path[node] = None
        node = parents[node]
    return list(reversed(path))
