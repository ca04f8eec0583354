import json
import multiprocessing
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from functools import partial

import pytest

from memengine.index import reading
from memengine.workers import Processes, in_order
from tests.support import HashEmbedder, notes, quarter, user

DERIVED = [
    "SELECT id, content FROM messages",
    "SELECT text, tokens, dropped FROM summaries",
    "SELECT terms FROM keywords",
    "SELECT terms FROM dropped",
    "SELECT tier, traits, length FROM entries",
    "SELECT text, kind, odds, terms FROM facts",
]


def derived(memory):
    with closing(sqlite3.connect(memory.path / "memory.sqlite3")) as db:
        return [sorted(db.execute(query)) for query in DERIVED]


def is_alive(pid):
    return subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout[:1] not in (b"", b"Z")


@pytest.mark.slow
@pytest.mark.parametrize(("sessions", "ratio"), [(60, 0.2), (1, 0.2), (1, 0.001)])
def test_workers_store_what_one_process_does(open_memory, tmp_path, caplog, monkeypatch, sessions, ratio):
    monkeypatch.setattr("memengine.jobs.copying._MUCH", 1_000)
    size, secret = 4_500 // sessions, "ghp_" + "a1B2" * 9
    with (file := tmp_path / "chats.jsonl").open("w") as lines:
        for number in range(sessions):
            said = [*notes(size, size * number), user(f"I moved to Ghent. My token is {secret}")]
            print(json.dumps({"session": str(number), "messages": said}), file=lines)
    stored = []
    for workers in (1, 3):
        own = {"embedder": HashEmbedder(), "token_counter": lambda text: quarter(text)}  # plain pickle refuses a lambda
        memory = open_memory(str(workers), workers=workers, summary_ratio=ratio, **own)
        assert memory.ingest(file).redacted == sessions
        memory.flush()
        diagnosis = memory.doctor()
        assert diagnosis.ok and not diagnosis.pending
        summaries = memory.summaries(session="0")
        assert 0 < sum(each.tokens for each in summaries) <= max(64, ratio * sum(e.source_tokens for e in summaries))
        stored.append(derived(memory))
    assert stored[0] == stored[1] and all(stored[0]) and len(stored[0][1]) > 9 and secret not in str(stored)
    assert not caplog.text


def test_a_counter_that_cannot_be_sent_to_other_processes_is_used_here(open_memory, caplog):
    lock = threading.Lock()
    memory = open_memory(embedder=HashEmbedder(), workers=2, token_counter=lambda text: lock and quarter(text))
    memory.add(notes(2_000), session="s")
    memory.flush()
    assert memory.stats().pending_summary == 0
    assert "workers=1" in caplog.text


def test_the_tasks_of_a_worker_that_dies_are_done_here(caplog):
    parent = os.getpid()

    def square(number):
        if number == 3 and os.getpid() != parent:
            os._exit(1)
        return number**2

    with closing(Processes(2)) as workers:
        assert dict(in_order(workers, ((n, partial(square, n)) for n in range(20)))) == {n: n**2 for n in range(20)}
    assert caplog.text.count("goes on in one process") == 1


def test_a_daemon_which_may_have_no_children_does_the_work_itself():
    def work():
        sys.exit(Processes(2).start(os.getpid)() != os.getpid())

    daemon = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    daemon.start()
    daemon.join(60)
    assert daemon.exitcode == 0


def test_a_busy_worker_does_not_outlive_a_killed_parent():
    program = (
        "import os, time; from memengine.workers import Processes; workers = Processes(1)\n"
        "print(workers.start(os.getpid)(), flush=True); workers.start(lambda: time.sleep(600))()"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        worker = int(parent.stdout.readline())
        assert is_alive(worker)
        time.sleep(0.5)
        parent.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 60
    while is_alive(worker) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not is_alive(worker)


def test_a_fact_does_not_quote_what_was_forgotten_while_it_was_read(quick, monkeypatch):
    offer = {"role": "assistant", "content": "Shall we use the Zanzibar cluster?", "id": "offer"}
    quick.add([offer, user("Yes."), user("I live in Ghent.")], session="s")
    read, quoted = reading.candidates, []

    def forgetting(*given, **named):
        found = read(*given, **named)
        if not quoted:
            quoted.extend(each.said.text for each in found.kept)
            quick.forget(session="s", message_ids=["offer"])
        return found

    monkeypatch.setattr(reading, "candidates", forgetting)
    quick.flush()
    assert "Zanzibar" in str(quoted) and "Zanzibar" not in str(derived(quick)) and "Ghent" in str(derived(quick)[-1])


@pytest.mark.parametrize("background", [False, True])
def test_a_purge_leaves_a_large_copy_to_be_filled_behind_it(open_memory, monkeypatch, background):
    monkeypatch.setattr("memengine.jobs.copying._MUCH", 200)
    memory = open_memory(embedder=HashEmbedder(), background=background, exact_below=100)
    memory.add(notes(600), session="s")
    memory.add("The spare key is under the gnome.", session="gone")
    memory.flush()
    memory.forget(session="gone")
    memory.purge()
    assert background or not list(memory.path.glob("chroma/*"))
    deadline = time.monotonic() + 120
    while background and memory.doctor().pending and time.monotonic() < deadline:
        time.sleep(0.1)
    assert bool(memory.doctor().pending) != background
    assert "hammock" in memory.search("hammock")[0].text
    memory.flush()
    assert memory.doctor().ok and not memory.doctor().pending


@pytest.mark.parametrize(
    "ending",
    [
        "pass",
        "sys.exit() if os.fork() == 0 else os.wait()",
        "later = Processes(2); later.start(int); os.killpg(0, signal.SIGINT)\n"
        "assert later.start(os.getpid)() != os.getpid()",
        "logging.disable(); atexit.register(lambda: workers.start(int)())",
    ],
    ids=["plain", "a fork", "Ctrl-C at the start", "work at exit"],
)
def test_workers_run_nothing_of_the_current_folder_and_end_quietly(tmp_path, ending):
    (tmp_path / "here").mkdir()
    for module in ("random", "signal", "joblib"):
        (tmp_path / "here" / f"{module}.py").write_text("raise SystemExit('a stranger ran')")
    (script := tmp_path / "script.py").write_text(
        "import atexit, logging, os, signal, sys; from memengine.workers import Processes\n"
        "signal.signal(signal.SIGINT, lambda *given: None); workers = Processes(2)\n"
        f"assert workers.start(os.getpid)() != os.getpid() and 'PYTHONSAFEPATH' not in os.environ\n{ending}"
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path / "here", capture_output=True, start_new_session=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_an_import_of_long_messages_goes_to_the_workers(open_memory, tmp_path, monkeypatch):
    with (file := tmp_path / "chats.jsonl").open("w") as lines:
        for number in range(40):
            print(json.dumps({"messages": [user(f"Kiln {number}. " * 4_000)]}), file=lines)
    started, start = [], Processes.start
    monkeypatch.setattr(Processes, "start", lambda self, task: started.append(task) or start(self, task))
    assert open_memory(embedder=HashEmbedder(), workers=2).ingest(file).added == 40 and started


@pytest.mark.slow
def test_the_copy_in_its_own_process_tells_of_damage_and_of_its_progress(open_memory, monkeypatch, caplog):
    monkeypatch.setattr("memengine.jobs.copying._MUCH", 200)
    memory, told = open_memory(embedder=HashEmbedder(), workers=2), []
    memory.add(notes(300), session="s")
    memory.flush()
    next(memory.path.glob("chroma/*/seal.json")).unlink()
    memory.add(notes(300, 300), session="s")
    memory.flush(finish=False, progress=lambda *report: told.append(report))
    assert "Rebuilding it from SQLite" in caplog.text
    assert told[-1][0] == "Indexing" and told[-1][1] == told[-1][2] >= 300
    assert memory.doctor().ok and not any("Chroma" in each for each in memory.doctor().pending)
