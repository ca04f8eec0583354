"""The namespace of a project. Hooks, the MCP server and the import of a coding agent's history all ask here."""

import configparser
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
    """That of its repository, or outside one its own. The home folder and one that does not exist are no project."""
    folder = Path(os.path.realpath(folder))
    if git := repository(folder):
        return _configured(git) or _named(git.parent if git.name.startswith(".") else git)
    is_project = os.path.isdir(folder) and folder not in (Path(os.path.realpath(Path.home())), folder.parent)  # noqa: PTH112
    return _named(folder) if is_project else DEFAULT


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
            own = parent / link.removeprefix("gitdir:").strip()
            # Only git's own link back shows a worktree: a downloaded folder could point at any repository.
            is_worktree = os.path.realpath(own / _read(own / "gitdir").strip()) == str(marker)
            return Path(os.path.realpath(own / _read(own / "commondir").strip())) if is_worktree else marker
    return None


def is_a_project(namespace: str) -> bool:
    return _MADE_HERE.fullmatch(namespace) is not None


def _named(root: Path) -> str:
    """Two projects may have one name, but not one path."""
    name = re.sub(r"[^\w.-]+", "-", root.name.removesuffix(".git").encode(errors="replace").decode()).strip("-")
    return f"{name[:60] or 'project'}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:8]}"


def _configured(git: Path) -> str | None:
    """`git config memengine.namespace NAME`. A clone does not bring that file along."""
    section = re.search(r"(?ims)^\[memengine\].*?(?=^\[|\Z)", _read(git / "config"))
    config = configparser.ConfigParser(strict=False, interpolation=None, allow_no_value=True)
    config.read_string(section[0].replace("\t", "") if section else "")
    return next(((config[name].get("namespace") or "").strip('"') for name in config.sections()), None)


def _read(file: Path) -> str:
    is_readable = os.path.isfile(file) and os.access(file, os.R_OK)  # noqa: PTH113 - it never raises
    return file.read_text(encoding="utf-8", errors="surrogateescape") if is_readable else ""
