import json
import re
import shutil
import sys
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters

from memengine.ingest.projects import namespace_of
from tests.hooks.support import CLIENTS, SESSION, Transcript, git, memengine, repository
from tests.server.support import running
from tests.support import HashEmbedder


def test_a_repository_shares_one_namespace_with_its_folders_links_and_worktrees(project, tmp_path):
    (project / "src").mkdir()
    git("worktree", "add", tmp_path / "feature", cwd=project)
    (tmp_path / "link").symlink_to(project)
    own = {
        namespace_of(each)
        for each in (project, project / "src", project / "gone", tmp_path / "feature", tmp_path / "link")
    }
    assert len(own) == 1 and own.pop().startswith("shop-")


def test_other_projects_have_their_own(project, tmp_path):
    (plain := tmp_path / "plain/shop").mkdir(parents=True)
    git("worktree", "add", tmp_path / "feature", cwd=project)
    shutil.copytree(tmp_path / "feature", posing := tmp_path / "download")
    folders = project, repository(tmp_path / "other/shop"), repository(project / "vendor/shop"), plain, posing
    assert len({*map(namespace_of, folders), "default"}) == 6


def test_the_home_folder_is_no_project_even_as_a_repository(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project))
    (project / "notes").mkdir()
    assert [namespace_of(each)[:7] for each in (project, "/")] == ["default"] * 2
    assert namespace_of(project / "notes").startswith("notes-")


def test_a_repository_may_name_its_namespace(project):
    git("config", "memengine.namespace", "team shop", cwd=project)
    git("config", "user.name", "a\n[b", cwd=project)
    assert namespace_of(project) == "team shop"


@pytest.mark.parametrize("client", CLIENTS)
def test_a_history_folder_is_imported_by_project(quick, tmp_path, client):
    projects = [repository(tmp_path / name) for name in ("my-shop", "my/blog.site")]
    projects += [tmp_path / "gone"] * (client != "cursor")  # its log does not name its folder
    for number, project in enumerate([*projects, Path.home()]):
        folder = tmp_path / "history" / re.sub(r"\W+", "-", str(project)).strip("-") / "agent-transcripts"
        Transcript(client, folder, project, f"{number}{SESSION[1:]}").turn(f"Prompt {number}")
    first, again = (quick.ingest(tmp_path / "history", by_project=True) for _ in range(2))
    assert set(first.namespaces) == set(again.namespaces) == {*map(namespace_of, projects), "default"}
    assert all(each.unchanged for each in again.files)
    for number, project in enumerate(projects):
        memory = quick.scoped(namespace_of(project))
        assert [memory.messages(name)[0].content for name in memory.sessions()] == [f"Prompt {number}"]


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_what_was_forgotten_before_projects_had_namespaces_stays_out(quick, project, tmp_path, client):
    Transcript(client, tmp_path / "history", project).turn("My locker is 214.").turn("Bye")
    quick.ingest(tmp_path / "history")
    quick.forget(session=SESSION, message_ids=[quick.messages(SESSION)[0].id])
    quick.ingest(tmp_path / "history", by_project=True)
    assert [each.content for each in quick.scoped(namespace_of(project)).messages(SESSION)] == [
        "Noted.",
        "Bye",
        "Noted.",
    ]


def recalled_by_mcp(cwd, *flags):
    async def talk():
        arguments = ["-m", "memengine", "mcp", *map(str, flags)]
        async with Client(StdioServerParameters(command=sys.executable, args=arguments, cwd=cwd)) as client:
            return (await client.call_tool("recall", {"query": "Which locker is mine?"})).content[0].text

    return anyio.run(talk)


@pytest.mark.slow
def test_ingest_mcp_and_the_command_line_agree_and_an_empty_namespace_names_the_others(project, tmp_path):
    store, own = ("--store", tmp_path / "store"), namespace_of(project)
    Transcript("claude-code", tmp_path / "history", project).turn("My locker is number 214.")
    assert own in memengine("ingest", tmp_path / "history", *store).stdout
    assert "214" in recalled_by_mcp(project, *store) and "214" in recalled_by_mcp(
        tmp_path, *store, "--project", project
    )
    assert "214" in memengine("recall", "locker", *store, "--namespace", ".", cwd=project).stdout
    empty = memengine("recall", "locker", *store, "--json", cwd=project)
    assert "holds no messages" in json.loads(empty.stdout)["reason"] and own in empty.stderr
    assert f"'default' holds no messages. These do: '{own}'" in recalled_by_mcp(tmp_path, *store)


def test_a_server_says_that_a_namespace_is_empty_but_names_no_other(tmp_path):

    with running(tmp_path / "store", embedder=HashEmbedder()) as server:
        server.memory.scoped("alice").add("My locker is number 214.", session="s")
        remote = "--url", server.url, "--key", server.key
        assert "214" in recalled_by_mcp(tmp_path, *remote, "--namespace", "alice")
        empty = recalled_by_mcp(tmp_path, *remote)
    assert "holds no messages" in empty and "alice" not in empty


def test_a_submodule_is_a_project_with_worktrees_and_a_name_of_its_own(project, tmp_path):
    git("-c", "protocol.file.allow=always", "submodule", "add", repository(tmp_path / "library"), "lib", cwd=project)
    git("worktree", "add", tmp_path / "feature", cwd=project / "lib")
    assert namespace_of(project / "lib") == namespace_of(tmp_path / "feature") != namespace_of(project)
    with (project / ".git/modules/lib/config").open("a") as config:
        config.write("[memengine]\n\tnamespace = lib # of the team\n")
    assert namespace_of(project / "lib") == "lib"
