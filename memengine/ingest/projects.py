"""The namespace of a project. Hooks, the MCP server and the import of a coding agent's history all ask here."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memengine.model.message import Message

DEFAULT = "default"
_MADE_HERE = re.compile(r".+-[0-9a-f]{8}")


def namespace_of(folder: str | os.PathLike[str]) -> str:
    """That of its repository, or outside one its own. The home folder is no project."""
    folder = Path(os.path.realpath(folder))
    if git := repository(folder):
        return _setting(git, "memengine", "namespace") or _named(git.parent if git.name.startswith(".") else git)
    return DEFAULT if folder in (Path(os.path.realpath(Path.home())), folder.parent) else _named(folder)


def of_session(messages: Iterable["Message"]) -> str | None:
    """That of the folder in which a coding session began. None if it has no messages."""
    namespace = None
    for message in messages:
        if isinstance(folder := message.metadata.get("cwd"), str):
            return namespace_of(folder) if Path(folder).is_absolute() and "\0" not in folder else DEFAULT
        namespace = DEFAULT
    return namespace


def repository(folder: Path) -> Path | None:
    """The git folder that all worktrees of its repository share. One that keeps a home folder's dotfiles is none."""
    home = Path(os.path.realpath(Path.home()))
    for parent in (folder, *folder.parents):
        if parent != home and os.path.isdir(marker := parent / ".git"):  # noqa: PTH112 - it never raises
            return marker
        if parent != home and (link := _read(marker)).startswith("gitdir:"):
            own = Path(os.path.realpath(parent / link.removeprefix("gitdir:").strip()))
            # Only git's own link back counts: a downloaded folder could point at any repository.
            if os.path.realpath(own / _read(own / "gitdir").strip()) == str(marker):  # a worktree
                return Path(os.path.realpath(own / _read(own / "commondir").strip()))
            is_submodule = os.path.realpath(own / (_setting(own, "core", "worktree") or "")) == str(parent)
            return own if is_submodule else marker
    return None


def is_a_project(namespace: str) -> bool:
    return _MADE_HERE.fullmatch(namespace) is not None


def _named(root: Path) -> str:
    """Two projects may have one name, but not one path."""
    name = re.sub(r"[^\w.-]+", "-", root.name.removesuffix(".git").encode(errors="replace").decode()).strip("-")
    return f"{name[:60] or 'project'}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:8]}"


def _setting(git: Path, section: str, name: str) -> str | None:
    """From the repository's own configuration, which a clone does not bring along."""
    found = re.search(rf"(?ims)^\[{section}\](.*?)(?=^\[|\Z)", _read(git / "config"))
    line = found and re.search(rf'(?im)^\s*{name}\s*=\s*(?:"(.*)"|([^#;\n]*))', found[1])
    return (line[1] or line[2] or "").strip() if line else None


def _read(file: Path) -> str:
    is_readable = os.path.isfile(file) and os.access(file, os.R_OK)  # noqa: PTH113 - it never raises
    return file.read_text(encoding="utf-8", errors="surrogateescape") if is_readable else ""
