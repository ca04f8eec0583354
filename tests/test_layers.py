"""Imports point down the table in docs/architecture.md. Within a row they may point either way."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "memengine"
PARTS = {path.stem for path in PACKAGE.iterdir() if path.suffix == ".py" or (path / "__init__.py").exists()}
PARTS -= {"__init__", "__main__"}  # they stand above the table


def rows():
    """The number of each folder's or module's row, from the top."""
    section = (ROOT / "docs/architecture.md").read_text(encoding="utf-8").partition("\n## The folders\n")[2]
    cells = re.findall(r"^\|(.*?)\|", section.partition("\n## ")[0], re.MULTILINE)
    return {name: row for row, cell in enumerate(cells) for name in re.findall(r"`(\w+)(?:/|\.py)`", cell)}


def imported(node, package):
    """The dotted names that are imported under a node, in functions too, but not for type checkers alone."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), package)
        yield from (f"{module}.{alias.name}" for alias in node.names)
    for_types = isinstance(node, ast.If) and ast.unparse(node.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING")
    for child in node.orelse if for_types else ast.iter_child_nodes(node):
        yield from imported(child, package)


def upward(part, row):
    for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        file = path.relative_to(ROOT)
        for name in imported(ast.parse(path.read_text(encoding="utf-8")), ".".join(file.parent.parts)):
            package, *inner = name.split(".")
            # A name that is in no row comes through `__init__.py`.
            if package == "memengine" and inner and row.get(inner[0], -1) < row[part]:
                yield f"{file.as_posix()} imports {inner[0]}"


def test_the_table_lists_every_folder_and_module_and_no_other():
    assert set(rows()) == PARTS


def test_no_import_points_up_the_table():
    row = rows()
    assert sorted({each for part in row for each in upward(part, row)}) == []
