"""`doctor` and `backup`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from memengine.cli import options as o
from memengine.cli.output import plain, print_json, progress_bars, say

if TYPE_CHECKING:
    from memengine.doctor import Diagnosis


def doctor(
    repair: Annotated[bool, Option("--repair", help="Rebuild what is damaged, and do the pending work.")] = False,
    store: o.Store = None,
    namespace: o.Namespace = "default",
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Check every namespace of the store. The exit status is 1 if it is damaged; pending work is not damage."""
    with o.open_existing(store, namespace, config) as memory, progress_bars() as progress:
        diagnosis = memory.doctor(repair=repair, progress=progress)
    if json:
        print_json(diagnosis)
    else:
        _print(diagnosis, repair)
    if not diagnosis.ok:
        raise Exit(1)


def backup(
    path: Annotated[Path, Argument(help="A new or empty folder.")],
    store: o.Store = None,
    namespace: o.Namespace = "default",
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Copy every namespace of the store, which may be in use. The copy is a store."""
    with o.open_existing(store, namespace, config) as memory:
        copy = memory.backup(path)
    if json:
        print_json({"path": str(copy)})
    else:
        say(f"Copied {memory.path} to {copy}.")


def _print(diagnosis: "Diagnosis", repair: bool) -> None:
    for label, style, found in (
        ("repaired", "green", diagnosis.repaired),
        ("pending", "yellow", diagnosis.pending),
        ("damaged", "bold red", diagnosis.damage),
        ("failed", "bold red", diagnosis.failures),
    ):
        for each in found:
            say(plain(f"{label:<8}", style), str(each))
    if not diagnosis.damage:
        say("No damage.")
    elif not repair:
        say("Run `memengine doctor --repair`.")
    elif any(finding.part == "archive" for finding in diagnosis.damage):
        say("The archive cannot be rebuilt. Restore a backup, or save what can be read with `memengine export`.")
