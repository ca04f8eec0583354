"""The names that the manual shows. A released line of public_surface.txt changes only with a note in the changelog.

To pin what you added: python -m tests.test_public_surface > tests/public_surface.txt
"""

import dataclasses
import inspect
import re
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel
from typer.main import get_command

from memengine.cli import app
from memengine.config import Settings

MODULES = [
    "memengine",
    "memengine.agent",
    "memengine.experiments",
    "memengine.integrations.langchain",
    "memengine.integrations.openai_agents",
]
ROOT = Path(__file__).parents[1]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
PINNED = Path(__file__).with_name("public_surface.txt")


def signature(name, function):
    """The required arguments on one line, so that a new one changes it; then each optional one on its own."""
    given = [each for each in inspect.signature(function).parameters.values() if each.name not in ("self", "cls")]
    places = [each.name for each in given if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    required = [each for each in given if each.default is each.empty and "VAR" not in each.kind.name]
    spelt = ", ".join(each.name if each.name in places else f"{each.name}=" for each in required)
    yield f"{name}({spelt})" + " async" * inspect.iscoroutinefunction(function)
    for each in given:
        if each not in required:
            default = repr(each.default) if isinstance(each.default, str | int | float | tuple | None) else "…"
            yield f"{name} {each.name}={default}" + (f" at {places.index(each.name)}" if each.name in places else "")


def members(name, kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("memengine")]
    if issubclass(kind, Exception):
        yield from (f"{name} is {base.__name__}" for base in kind.__mro__[1:-3])
    elif issubclass(kind, BaseModel):
        yield from (
            f"{name}.{field}" for field in kind.model_fields if any(field in inspect.get_annotations(b) for b in ours)
        )
    elif dataclasses.is_dataclass(kind):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(kind) if field.name[0] != "_")
    elif "__init__" in vars(kind) and f"{kind.__name__}(" in MANUAL:
        yield from signature(name, kind.__init__)
    for attribute in {
        attribute for base in ours for attribute in vars(base) if not attribute.startswith(("_", "model_"))
    }:
        value = getattr(kind, attribute, None)
        yield from signature(f"{name}.{attribute}", value) if callable(value) else [f"{name}.{attribute}"]


def surface(modules=MODULES):
    for module in map(import_module, modules):
        for public in module.__all__:
            name, value = f"{module.__name__}.{public}", getattr(module, public)
            yield name
            if inspect.isclass(value):
                yield from members(name, value)
            elif inspect.isfunction(value):
                yield from signature(name, value)
    yield from (f"setting {name}" for name in Settings.model_fields)
    yield from flags("$", get_command(app))


def flags(line, group):
    for verb, command in getattr(group, "commands", {}).items():
        for each in command.params:
            yield from (f"{line} {verb} {flag}" + " required" * each.required for flag in each.opts)
        yield from flags(f"{line} {verb}", command)


def documented():
    """The lines of the surface whose own name stands in the manual's code. Flags are spelt as their arguments are."""
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", MANUAL, re.DOTALL))
    shown = {name.strip("-").replace("-", "_") for name in re.findall(r"[\w-]+", code)}
    own = re.compile(r"-*([\w-]+)(?:\(.*|=.*| is \w+| required|$)")
    return {line for line in surface() if own.search(line)[1].replace("-", "_") in shown}


def test_nothing_that_was_pinned_is_gone_or_changed():
    assert sorted(set(PINNED.read_text(encoding="utf-8").splitlines()) - set(surface())) == []


def test_all_that_the_manual_shows_is_pinned():
    assert sorted(documented() - set(PINNED.read_text(encoding="utf-8").splitlines())) == []


if __name__ == "__main__":
    print(*sorted(documented()), sep="\n")
