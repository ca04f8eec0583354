import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from memengine.store.database import FILE_NAME

ROOT = Path(__file__).parents[2]


def sql(folder, script):
    """As another program would: with no turn taken, and foreign keys off."""
    with closing(sqlite3.connect(folder / FILE_NAME, isolation_level=None)) as db:
        db.executescript(script)


def garble_table(folder, name):
    with closing(sqlite3.connect(folder / FILE_NAME)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (name,)).fetchone()
        (size,) = db.execute("PRAGMA page_size").fetchone()
    with (folder / FILE_NAME).open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xee" * size)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"}


def python(*arguments, status=0, under=(), **options):
    command = [*under, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=900, check=False, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def benchmark(name, *flags):
    return json.loads(python("-m", f"benchmarks.{name}", *flags).stdout)
