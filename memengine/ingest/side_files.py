"""What the files of an export or of a coding agent's folder are to each other, judged by their paths."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath

from memengine.model.fields import fields_of, first

OUTPUTS = "tool-results"
"""Where Claude Code puts results that are too long for its log: a folder in the one named after the session."""

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_EXPORT = re.compile(r"conversations(-\d+)?\.json")
_BESIDE_EXPORT = re.compile(
    r"(?i)chat\.html|(users?|user_settings|message_feedback|model_comparisons|shared_conversations|export_manifest"
    r"|group_chats|shopping|sora|projects|memories|library_files|conversation_asset_file_names|ads)\.json"
    r"|third_party_notices\.txt|file[-_]([0-9a-z]{20}.*|.*\.(pdf|dat|docx|xlsx|pptx))"
    r"|.*\.(png|jpe?g|gif|webp|heic|wav|mp3|m4a|mp4)"
)
_EXPORT_FOLDERS = ("memories", "design_chats")
_LOG = re.compile(rf"({_UUID}|agent-[\w-]+|rollout-.*)\.jsonl(\.gz)?")
_BESIDE_LOGS = re.compile(r"agent-[\w-]+\.meta\.json|sessions-index\.json|.*\.jsonl\.record")
_CLINE_LOG = "api_conversation_history.json"
_BESIDE_CLINE = re.compile(
    r"(ui_messages|task_metadata|context_history|history_item|settings)\.json|focus_chain_.*\.md"
)

SLACK_DAY = re.compile(r"\d{4}-\d\d-\d\d\.json")
SLACK_LISTS = ("channels.json", "groups.json", "org_users.json", "users.json")

_PRODUCTS = [
    (re.compile(transcript), re.compile(beside))
    for transcript, beside in (
        (  # Slack
            r"(?:channels|users)\.json",
            r"(?:channels|(?:org_)?users|groups|dms|mpims|integration_logs|canvases|file_conversations|lists"
            r"|huddle_transcripts|content_flags)\.json|__uploads/.*|[^/]+/(?:canvas_in_the_conversation\.json|attachments/.*)",
        ),
        (  # Telegram
            r"result\.json",
            r"(?:video_files|voice_messages|round_video_messages|stickers|profile_pictures|chats/chat_\d+)/.*"
            r"|(?:photos|stories|contacts)/.*\.(?:jpg|png|mp4|vcard|vcf)",
        ),
        (  # WhatsApp
            r"(?:_chat|[^/]*WhatsApp[^/]*)\.txt",
            r"(?:00\d{6}-|[A-Z]{3}-\d{8}-WA\d)[^/]*|[^/]*\.(?:opus|vcf)",
        ),
        (  # Gemini CLI
            r"chats/session-[^/]*\.jsonl?",
            r"logs\.json|shell_history|(?:tool[-_]outputs?|checkpoints|logs|images)/.*",
        ),
        (  # VS Code
            r"chatSessions/[^/]*\.jsonl?",
            r"workspace\.json|state\.vscdb.*|(?:chatEditingSessions|[\w-]+\.[\w.-]+)/.*",
        ),
        (  # Cursor
            r"agent-transcripts/.*",
            r"(?:agent-tools|terminals|mcps|assets|canvases)/.*|worker\.(?:log|sock)|repo\.json|mcp-\w+\.json",
        ),
    )
]
"""For each product, the path in its folder that shows what it is, and those that are no transcripts."""
_PRODUCT_DEPTH = 3
_IN_MEDIA_FOLDER = re.compile(r"/(?:(?:Chat|Data)Export_[^/]*/files|[^/]*\[\d+\][^/]*\.(?:json|txt)_Files)/")
"""Where Telegram and DiscordChatExporter put attachments."""
_MAY_BE_EMPTY = re.compile(r"/(?:chats/session-|chatSessions/|agent-transcripts/)")

HEADER_BYTES = 2**22

_NAME = re.compile(r"rollout-\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-([0-9a-f-]{36})(_[0-9a-f-]{36})?\.jsonl")


class Layout:
    """The paths of a folder's or an archive's files."""

    def __init__(self, paths: Iterable[PurePosixPath]) -> None:
        self._paths = set(paths)
        self._exports = {path.parent for path in self._paths if _EXPORT.fullmatch(path.name)}
        self._projects = {path.parent for path in self._paths if _LOG.fullmatch(path.name)}
        logged = {session_folder(path) for path in self._paths if is_json_lines(path)}
        self._sessions = {folder for folder in logged if re.fullmatch(_UUID, folder.name)}
        self.outputs: defaultdict[PurePosixPath, list[PurePosixPath]] = defaultdict(list)
        """The saved results in each session's folder."""
        for path in self._paths:
            owner = next((folder.parent for folder in path.parents if folder.name == OUTPUTS), None)
            if owner and (owner in logged or re.fullmatch(_UUID, owner.name)):
                self.outputs[owner].append(path)
        self._saved = {path for paths in self.outputs.values() for path in paths}
        channels = {path.parent.parent for path in self._paths if SLACK_DAY.fullmatch(path.name)}
        lists = {folder: [folder / name for name in SLACK_LISTS if folder / name in self._paths] for folder in channels}
        self.slack = {folder: paths for folder, paths in lists.items() if paths}
        """The lists of names in each Slack export."""
        self._beside: defaultdict[PurePosixPath, set[re.Pattern[str]]] = defaultdict(set)
        for path in self._paths:
            for folder, rest in islice(_splits(path), _PRODUCT_DEPTH):
                if path.name not in SLACK_LISTS or folder in self.slack:
                    self._beside[folder].update(beside for shown, beside in _PRODUCTS if shown.fullmatch(rest))

    def is_companion(self, path: PurePosixPath) -> bool:
        """Whether a product keeps it beside its transcripts, and it is known to be none."""
        return bool(
            path in self._saved
            or any(beside.fullmatch(rest) for folder, rest in _splits(path) for beside in self._beside.get(folder, ()))
            or _IN_MEDIA_FOLDER.search(f"/{path}")
            or _BESIDE_LOGS.fullmatch(path.name)
            or (not is_json_lines(path) and not self._sessions.isdisjoint(path.parents))
            or (path.suffix == ".md" and path.parent.name == "memory" and self._is_project(path.parent.parent))
            or (_BESIDE_CLINE.fullmatch(path.name) and path.with_name(_CLINE_LOG) in self._paths)
            or (_BESIDE_EXPORT.fullmatch(path.name) and not self._exports.isdisjoint(path.parents))
            or (path.suffix == ".json" and path.parent.name in _EXPORT_FOLDERS and path.parent.parent in self._exports)
        )

    def is_optional(self, path: PurePosixPath) -> bool:
        """Whether nothing is wrong if it holds no transcript.

        Products add new JSON files to their exports, and leave logs of sessions in which nothing was said.
        """
        folder = path.parent.parent if path.parent.name == "projects" else path.parent
        is_beside_export = path.suffix == ".json" and folder in self._exports and not _EXPORT.fullmatch(path.name)
        is_log = _LOG.fullmatch(path.name) or _MAY_BE_EMPTY.search(f"/{path}") or path.parent.parent in self.slack
        return is_beside_export or bool(is_log) or not self._sessions.isdisjoint(path.parents)

    def _is_project(self, folder: PurePosixPath) -> bool:
        """Claude Code names it after the working directory, and keeps its own notes there when the logs expire."""
        return folder in self._projects or (folder.parent.name == "projects" and folder.name.startswith("-"))


def _splits(path: PurePosixPath) -> Iterator[tuple[PurePosixPath, str]]:
    """Each folder above it, the nearest first, with the path from there."""
    return ((folder, "/".join(path.parts[-depth:])) for depth, folder in enumerate(path.parents, start=1))


def session_folder(log: PurePosixPath) -> PurePosixPath:
    """The folder in which Claude Code keeps what belongs to this log."""
    owner = next((folder.parent for folder in log.parents if folder.name == "subagents"), None)
    return owner or log.parent / log.name.removesuffix(".gz").removesuffix(".jsonl")


def is_json_lines(path: PurePosixPath) -> bool:
    return path.name.endswith((".jsonl", ".jsonl.gz"))


@dataclass(frozen=True, order=True)
class RolloutHeader:
    time: str
    start: int
    """The ordinal at which it takes over from the thread's earlier files."""
    replaces: bool
    thread: str


def rollout_header(path: PurePosixPath, line: bytes) -> RolloutHeader | None:
    """What a file's first line says, if the file is Codex's."""
    try:
        record = fields_of(json.loads(line)) if b'"session_meta"' in line else {}
    except (ValueError, RecursionError):
        return None  # reading the file reports it
    session = fields_of(record.get("payload"))
    if record.get("type") != "session_meta" or not (thread := first(session, ["id"])):
        return None
    time, start = str(record.get("timestamp")), fields_of(session.get("history_base")).get("end_ordinal_exclusive")
    if isinstance(start, int):
        return RolloutHeader(time, start, True, thread)
    # When the first turn is undone nothing is kept, and only a second id in the file's name shows it.
    named = _NAME.fullmatch(path.name)
    return RolloutHeader(time, 0, bool(named and named[2]), thread)


def undone_from(headers: Mapping[PurePosixPath, RolloutHeader]) -> dict[PurePosixPath, int]:
    """For each file that a later one replaces, the ordinal of its first record that no longer counts."""
    copies: defaultdict[RolloutHeader, list[PurePosixPath]] = defaultdict(list)
    for path, each in headers.items():
        copies[each].append(path)
    ends: dict[str, int] = {}
    found: dict[PurePosixPath, int] = {}
    for each in sorted(copies, reverse=True):
        if each.thread in ends:
            found |= dict.fromkeys(copies[each], ends[each.thread])
        if each.replaces:
            ends[each.thread] = min(each.start, ends.get(each.thread, each.start))
    return found


def thread_of(path: PurePosixPath) -> str | None:
    named = _NAME.fullmatch(path.name)
    return named[1] if named else None


def search_of(path: PurePosixPath) -> tuple[PurePosixPath, str]:
    """A folder and a pattern that find the thread's other files. Each lies in YYYY/MM/DD of the day it began."""
    if re.fullmatch(r"\d{4}/\d\d/\d\d", "/".join(path.parent.parts[-3:])):
        return path.parents[3], "[0-9]*/[0-9]*/[0-9]*/rollout-*.jsonl"
    return path.parent, "rollout-*.jsonl"
