import json
import logging
import re

import pytest

from memengine import Memory
from tests.privacy.support import KEY, holders, write
from tests.support import user

HOSTILE = "[bold red]ladder[/bold red] [/nope] :smile: \x1b[2J\x1b]0;title\x07\x9b31m\r\u202e"
OBEYED = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")


def test_ingest_reports_what_it_withheld_and_purge_scrubs(run, tmp_path):
    path, store = write(tmp_path / "chat.json", [user(f"The quokka key is {KEY}")]), ["--store", tmp_path / "store"]
    assert "Redacted 1 credential." in run("ingest", path, *store).out
    run("forget", "--everything", *store)
    assert run("purge", *store, "--json").json == {"purged": str(tmp_path / "store")}
    assert not holders(tmp_path / "store", "quokka")
    again = run("ingest", path, *store)
    assert again.status == 0 and "Left out 1 forgotten message" in again.out
    assert run("ingest", path, *store, "--include-forgotten", "--no-redact", "--json").json["redacted"] == 0
    assert KEY in run("show", "chat", *store).out


@pytest.mark.parametrize(
    "verb", [["show", HOSTILE], ["sessions"], ["search", "ladder"], ["recall", "ladder"], ["briefing"], ["export"]]
)
def test_stored_text_stays_text_in_the_terminal(run, verb):
    with Memory(background=False) as memory:
        memory.add(user(f"We decided to keep the {HOSTILE}", name=HOSTILE, id=HOSTILE), session=HOSTILE)
    done = run(*verb)
    assert "[bold red]ladder[/bold red] [/nope] :smile:" in done.out and not OBEYED.search(done.out + done.err)
    if verb == ["export"]:
        assert json.loads(done.out)["session"] == HOSTILE


def test_a_warning_stays_text_too(run, capfd):
    run("--help")
    logging.getLogger("memengine.llm").warning("The server said %s %s", HOSTILE, KEY)
    shown = capfd.readouterr().err
    assert "[redacted API key]" in shown and not OBEYED.search(shown)
