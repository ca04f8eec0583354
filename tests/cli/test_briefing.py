from memengine import Memory


def test_briefing_prints_lines_that_show_opens(run):
    with Memory(background=False) as memory:
        memory.add(["Hello.", "We still need to glaze the [bold]bowls."], session="studio")
    (hit,) = run("briefing", "--json").json["hits"]
    assert f'id="{hit["message_ids"][0]}" user: We still need to glaze the [bold]bowls.' in run("briefing").out
    assert len(run("show", hit["message_ids"][0], "--json").json) == 2
    assert "Raise --max-tokens" in run("briefing", "--max-tokens", 5).out
    assert "on record" in run("briefing", "--namespace", "other").out
    missing = run("briefing", "--session", "stdio")
    assert (missing.status, "memengine sessions" in missing.err) == (1, True)
