import json
import shlex
import subprocess
import tomllib

import pytest
from typer.testing import CliRunner

from memengine import Memory
from memengine.cli import app
from memengine.errors import HookError
from memengine.ingest.projects import namespace_of
from tests.hooks.support import CLIENTS, SESSION, Transcript
from tests.server.support import running
from tests.support import HashEmbedder

THEIRS = {"hooks": [{"type": "command", "command": "say done"}], "matcher": ""}
SERVERS = {"mcpServers": {"other": {"command": "other"}}}
SETTINGS = {
    "claude-code": {".claude/settings.json": {"model": "é", "hooks": {"Stop": [THEIRS]}}, ".claude.json": SERVERS},
    "codex": {
        ".codex/hooks.json": {"hooks": {"Stop": [THEIRS]}},
        ".codex/config.toml": '# Mine\nmodel = "m"  # too\n\n[mcp_servers.other]\ncommand = "other"\n',
    },
    "gemini": {".gemini/settings.json": {"hooks": {"AfterAgent": [THEIRS]}, **SERVERS}},
    "cursor": {
        ".cursor/hooks.json": {"version": 1, "hooks": {"stop": [{"command": "say done"}]}},
        ".cursor/mcp.json": SERVERS,
    },
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr("pathlib.Path.home", lambda: tmp_path / "home")
    return tmp_path / "home"


def connect(*arguments):
    return CliRunner().invoke(app, ["connect", *map(str, arguments)], catch_exceptions=False).output


def files(home):
    return {str(path.relative_to(home)): path.read_text() for path in home.rglob("*") if path.is_file()}


def furnish(home, client):
    for name, settings in SETTINGS[client].items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        text = settings if isinstance(settings, str) else json.dumps(settings, indent=4, ensure_ascii=False) + "\n"
        (home / name).write_text(text)
    return files(home)


@pytest.mark.parametrize("client", CLIENTS)
def test_it_keeps_what_is_there_can_be_run_twice_and_is_undone(home, tmp_path, client):
    before = furnish(home, client)
    assert f"hook {client}" in connect(client, "--dry-run") and files(home) == before and not Memory.exists()
    connect(client, "--store", tmp_path / "elsewhere")
    connect(client)
    after = files(home)
    assert "right already" in connect(client) and files(home) == after
    whole = "".join(after.values())
    assert whole.count(f"memengine hook {client}") == 5 and whole.count('"mcp"') == 1 and "elsewhere" not in whole
    assert "say done" in whole and '"other"' in whole
    connect(client, "--remove")
    assert {name: text.rstrip() for name, text in files(home).items()} == {
        name: text.rstrip() for name, text in before.items()
    }


def test_the_installed_command_runs_in_a_shell_and_imports_nothing_of_the_projects(home, project, tmp_path):
    store = tmp_path / "it's a $(store)"
    connect("claude-code", "--store", store)
    (project / "json.py").write_text("raise SystemExit(2)")
    with Memory(store, namespace=namespace_of(project), background=False) as memory:
        memory.remember("Goal: ship the till.")
    command = json.loads(files(home)[".claude/settings.json"])["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    event = Transcript("claude-code", tmp_path, project).event("SessionStart")
    assert (
        "ship the till"
        in subprocess.run(command, shell=True, input=event, capture_output=True, text=True, cwd=project).stdout
    )


@pytest.mark.parametrize("text", ['{"a": 1, // mine\n}', "[]", '{"hooks": []}', '{"hooks": {"Stop": ["x"]}}'])
def test_settings_that_are_not_understood_stop_it_before_any_change(home, text):
    furnish(home, "claude-code")
    (home / ".claude/settings.json").write_text(text)
    before = files(home)
    with pytest.raises(HookError, match=r"settings\.json.*nothing was changed"):
        connect("claude-code")
    assert files(home) == before


def test_a_link_a_mode_and_a_server_of_ones_own_stay(home, tmp_path):
    (home / ".codex").mkdir(parents=True)
    (real := tmp_path / "dotfiles.json").write_bytes(b"\xef\xbb\xbf{}\r\n")
    real.chmod(0o640)
    (home / ".codex/hooks.json").symlink_to(real)
    own = '[features]\nhooks = false\n\n[mcp_servers.memengine]\ncommand = "memengine"\nargs = ["mcp"]\n'
    (home / ".codex/config.toml").write_text(own)
    said = connect("codex")
    assert "hook codex" in real.read_text() and real.stat().st_mode & 0o777 == 0o640
    assert (home / ".codex/config.toml").read_text() == own
    assert all(note in said for note in ("stays as it is", "turned off", "/hooks"))


def test_a_servers_key_is_checked_and_kept_out_of_the_settings(home, project, tmp_path):
    Transcript("codex", home / ".codex/sessions", project).turn("My locker is number 214.")
    with running(tmp_path / "served", embedder=HashEmbedder()) as server:
        with pytest.raises(HookError, match="401"):
            connect("codex", "--url", server.url, "--key", "memk_wrong")
        assert not (home / ".codex/hooks.json").exists()
        connect("codex", "--url", server.url, "--key", server.key, "--import")
        assert len(server.memory.scoped(namespace_of(project)).messages(SESSION)) == 2
    arguments = tomllib.loads(files(home)[".codex/config.toml"])["mcp_servers"]["memengine"]["args"]
    key_file = tmp_path / arguments[arguments.index("--key-file") + 1]
    assert key_file.read_text() == server.key and key_file.stat().st_mode & 0o077 == 0
    assert (
        server.key not in "".join(files(home).values())
        and shlex.quote(str(key_file)) in files(home)[".codex/hooks.json"]
    )
    connect("codex", "--remove")
    assert not key_file.exists()


def test_past_transcripts_are_offered_and_imported(home, project):
    Transcript("claude-code", home / ".claude/projects/-shop", project).turn("My locker is number 214.")
    assert "--import" in connect("claude-code")
    connect("claude-code", "--import")
    with Memory(background=False) as memory:
        assert memory.namespaces() == [namespace_of(project)]


@pytest.mark.parametrize(
    "own",
    [
        '[mcp_servers.a]\ncommand = "a"\n[projects.x]\ntrust_level = "trusted"\n[mcp_servers.b]\ncommand = "b"\n',
        'mcp_servers.a.command = "a"\nmodel = "x"',
    ],
)
def test_codexs_settings_keep_their_meaning_however_they_are_laid_out(home, tmp_path, own):
    (home / ".codex").mkdir(parents=True)
    (config := home / ".codex/config.toml").write_text(own)
    for store in ("one", "other"):
        connect("codex", "--store", tmp_path / store)
        settings = tomllib.loads(config.read_text())
        assert settings["mcp_servers"].pop("memengine")["args"][-1].endswith(store) and settings == tomllib.loads(own)
    connect("codex", "--remove")
    assert tomllib.loads(config.read_text()) == tomllib.loads(own)


def test_half_an_emoji_in_the_settings_stays(home):
    home.mkdir()
    (home / ".claude.json").write_text(json.dumps({"history": "cut \ud83d"}))
    connect("claude-code")
    assert json.loads(files(home)[".claude.json"]).keys() == {"history", "mcpServers"} and len(files(home)) == 2
