"""Whatever is done to a file, a reader gives messages or says what is wrong."""

import gzip
import json
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memengine import FormatError
from tests.ingest.samples import SAMPLES, lines, write, zipped

REMOVED = object()
ODD_VALUES = st.sampled_from(
    [
        *(REMOVED, None, True, 0, -1, 1e300, 10**30, float("nan"), "", " ", "x", "\ud800", "\0", "{", "root", "m1"),
        *("tool", "assistant", "tool_result", "tool_use", "message", "document", "0001-01-01T00:00+09:00"),
        *([], [None], [[]], ["x"], [{}], [{"type": []}], {}, {"type": "text"}, {"type": {}}, {"\udfff": [1]}),
    ]
)
ODD_BYTES = st.binary(max_size=4) | st.sampled_from([*(bytes([b]) for b in b'\n\r\0",:;[]{}\\#'), b"```", b"\xff\xfe"])
FILES = {name: (file, content.encode()) for name, (file, content, *_) in SAMPLES.items()}
INPUTS = Path(__file__).parent / "inputs"
FILES |= {
    name: (name, (INPUTS / name).read_bytes()) for name in json.loads((INPUTS.parent / "expected.json").read_text())
}
FILES["zip"] = ("a.zip", zipped(dict([FILES["CSV"], FILES["dialogue"]])))
FILES["gzip"] = ("a.csv.gz", gzip.compress(FILES["CSV"][1], mtime=0))

_NUMBERS = count()
mutated = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])


def check(memory, path):
    memory = memory.scoped(str(next(_NUMBERS)))
    try:
        report = memory.ingest(path)
    except FormatError as error:
        assert str(error).startswith(str(path))
        assert str(error).endswith(".")
        assert memory.sessions() == []
    else:
        assert sum(len(memory.messages(name)) for name in report.sessions) == report.added > 0
        assert all(problem.message.endswith(".") for problem in report.problems)
        assert memory.ingest(path).added == 0


def slots(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from slots(value[key])


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
@mutated
@given(data=st.data())
def test_changed_bytes(quick, tmp_path, name, data):
    file, content = FILES[name]
    for _ in range(data.draw(st.integers(1, 3))):
        at, gone = data.draw(st.integers(0, len(content))), data.draw(st.sampled_from([0, 1, 1, 4, 30, 10**6]))
        content = content[:at] + data.draw(ODD_BYTES) + content[at + gone :]
    check(quick, write(tmp_path, file, content))


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, (file, _) in FILES.items() if ".json" in file])
@mutated
@given(data=st.data())
def test_changed_values(quick, tmp_path, name, data):
    file, content = FILES[name]
    records = [json.loads(part) for part in (content.splitlines() if b"\n " not in content else [content])]
    for holder, key in data.draw(st.lists(st.sampled_from(list(slots(records))), min_size=1, max_size=3)):
        value = data.draw(ODD_VALUES)
        if value is REMOVED and isinstance(holder, dict):
            holder.pop(key, None)
        elif value is not REMOVED:
            holder[key] = value
    check(quick, write(tmp_path, file, lines(records).encode("utf-8", "backslashreplace")))
