"""The command line. It only translates: every verb is a call or two on `Memory`."""

import atexit
import gc
import logging
import sys

import typer

from memengine.cli import asking, browsing, chat, connecting, demo, facts, importing, mcp, serving, upkeep
from memengine.cli.output import WarningFormatter, fail
from memengine.errors import MemengineError

app = typer.Typer(
    help="Local memory for LLM agents: summaries first, the word-for-word archive as a fallback.",
    epilog="Flags come after the verb.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    connecting.connect,
    importing.ingest,
    asking.recall,
    asking.search,
    asking.ask,
    chat.chat,
    mcp.mcp,
    serving.serve,
    asking.briefing,
    facts.facts,
    facts.remember,
    browsing.sessions,
    browsing.show,
    browsing.stats,
    upkeep.fork,
    importing.export,
    upkeep.forget,
    upkeep.purge,
    upkeep.reindex,
    upkeep.doctor,
    upkeep.backup,
    demo.demo,
):
    app.command()(command)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(connecting.hook)
app.add_typer(serving.keys, name="keys")


def main() -> None:
    gc.set_threshold(50_000)  # verbs make many objects and few cycles, so it is seldom worth looking for those
    atexit.register(gc.freeze)  # skips the last look, as the process ends
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    warnings = logging.StreamHandler()
    warnings.setFormatter(WarningFormatter())
    logging.getLogger("memengine").addHandler(warnings)
    try:
        app(prog_name="memengine")
    except MemengineError as error:
        fail(str(error))
        sys.exit(1)
