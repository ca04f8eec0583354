import pytest

from memengine.errors import HookError
from memengine.hooks.capturing import capture
from memengine.hooks.place import Place
from memengine.ingest.reader import Reader
from tests.hooks.support import CLIENTS, SESSION, Transcript


@pytest.fixture(params=CLIENTS)
def log(request, tmp_path, project):
    return Transcript(request.param, tmp_path / "logs", project)


@pytest.fixture
def captured(quick, log):
    def run():
        capture(quick, Place(str(quick.path), "default"), log.path)
        return [each.content for each in quick.messages(SESSION)]

    return run


def fields(memory):
    return [each.model_dump(exclude={"timestamp"}) for each in memory.messages(SESSION)]


def test_capturing_after_every_line_gives_what_one_import_does(quick, log, captured):
    for prompt in ["Start", "go on", "go on", "go on"]:
        log.say("user", prompt)
        captured()
        for _ in range(2):
            for _ in log.call("a.py"):
                captured()
            captured()
        log.say("assistant", "Done.")
        captured()
    quick.scoped("whole").ingest(log.path)
    assert fields(quick) == fields(quick.scoped("whole")) and captured().count("go on") == 3
    again = quick.ingest(log.path)
    assert (again.added, again.problems, quick.sessions()) == (0, [], [SESSION])


def test_only_the_last_turns_of_a_long_log_are_read(log, captured, monkeypatch):
    for number in range(300):
        log.turn(f"Prompt {number}", "word " * 100)
    captured()
    sizes, real = [], Reader.__init__

    def measuring(self, source, *given):
        sizes.append(sum(map(len, source.chunks())))
        real(self, source, *given)

    monkeypatch.setattr(Reader, "__init__", measuring)
    for prompt in ("Next", "Last"):
        log.turn(prompt)
        assert captured()[-2] == prompt
    assert len(captured()) == 604 and len(sizes) == 2 and max(sizes) < 3_000


@pytest.mark.parametrize("turns", [1, 2])
def test_turns_that_were_rewound_are_taken_out(log, captured, turns):
    if log.client == "cursor":
        pytest.skip("its log does not say what was rewound")
    for prompt in "abc":
        log.turn(prompt, prompt.upper())
        captured()
    log.rewind(turns)
    for prompt in "de":
        log.turn(prompt, prompt.upper())
        captured()
    assert "".join(captured()) == "aAbB"[: 6 - 2 * turns] + "dDeE"


def test_a_log_that_is_written_anew_is_read_from_its_start(log, captured):
    for prompt in "abc":
        log.turn(prompt)
    captured()
    log.path.unlink()
    anew = Transcript(log.client, log.path.parent, log.project)
    anew.count += 50
    anew.turn("A longer prompt. " * 50).turn("z")
    assert [text[:8] for text in captured()[-4:]] == ["A longer", "Noted.", "z", "Noted."]


def test_half_a_line_waits_and_a_bad_one_is_reported_after_the_rest_is_added(log, captured):
    log.turn("a").turn("b")
    whole = log.path.read_bytes()
    log.path.write_bytes(whole[:-20])
    assert captured() == ["a", "Noted.", "b"]
    log.path.write_bytes(whole + b'{"secret words\n')
    log.turn("c")
    with pytest.raises(HookError, match="could not be read") as raised:
        captured()
    assert captured()[2:] == ["b", "Noted.", "c", "Noted."] and "secret" not in str(raised.value)


@pytest.mark.parametrize("whole_session", [False, True])
def test_what_was_forgotten_is_not_captured_again(quick, log, captured, whole_session):
    log.turn("Hello").turn("My locker is number 214. It is by the door.")
    captured()
    quick.flush()
    quick.forget(**{"session": SESSION} if whole_session else {"fact": quick.facts(matching="214")[0].id})
    log.turn("Bye")
    assert "214" not in "".join(captured()) and captured()[-2] == "Bye"
