from memengine.cli import output


def test_a_log_file_gets_progress_while_the_work_goes_on(capsys, monkeypatch):
    monkeypatch.setattr(output, "_LOG_SECONDS", 0)
    with output.progress_bars() as progress:
        progress("Embedding", 3, 10)
        assert "3/10" in capsys.readouterr().err
