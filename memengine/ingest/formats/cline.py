"""The `api_conversation_history.json` of Cline and its forks, such as Roo Code.

These are Anthropic messages, but the user's turns hold tool results and the program's notices as plain text. What the
user typed stands between tags.
"""

import re
from collections.abc import Iterable, Iterator

from memengine.errors import FormatError
from memengine.ingest.conversation import Conversation, Found
from memengine.ingest.formats.turns import result_text
from memengine.ingest.records import Record
from memengine.model.dialects import blocks
from memengine.model.fields import Fields, fields_of, filled, first, texts_of

NAME = "Cline"

_KEPT = ("role", "id", "name", "tool_calls", "tool_call_id")
_DETAILS = "<environment_details>"
_TYPED = re.compile(r"<(task|user_message|feedback|answer)>")
_RESULT = re.compile(r"\[(\w+)\b.{0,2000}?\] Result:\s*", re.DOTALL)
_REPORT = re.compile(
    r"<(?:task|user_message|feedback|answer)>|\[TASK RESUMPTION\]|Task resumption:|<explicit_instructions\b"
    r"|New (?:instructions|message) (?:for|to) |The user (?:denied|approved|provided|has provided) "
    r"|Command is still running|You seem to be having trouble"
)
"""How the program begins when it passes on the user's words. The same tags in a file that was read are not theirs."""
_ASKING = ("ask_followup_question", "attempt_completion", "plan_mode_respond", "plan_mode_response")
_NOTICE = re.compile(r"[<\[]|#+ |Task resumption:|Skipping tool |Tool \[|You seem to be having trouble")
_ATTACHED = re.compile(r"<(?:file_content|folder_content|url_content|terminal_output|workspace_diagnostics|git_\w+)\b")


def recognises(value: object) -> bool:
    fields = fields_of(value)
    texts = [text for block in _blocks(fields.get("content")) if isinstance(text := fields_of(block).get("text"), str)]
    has_details = any(_DETAILS in text for text in texts)
    return fields.get("role") == "user" and has_details and any(map(_TYPED.search, texts))


def read(records: Iterable[Record]) -> Iterator[Found]:
    """A file is one task, and does not name it."""
    messages: list[Record] = []
    unanswered: dict[str, str] = {}
    injected: list[str] = []
    for record in records:
        fields = fields_of(record.value)
        content = _blocks(fields.get("content"))
        if fields.get("role") == "user":
            try:
                turns = _from_user(content, unanswered)
            except ValueError as error:
                raise FormatError(f"{record.place} is malformed: it {error}.") from None
            injected += [] if turns else texts_of(content)
        elif "role" in fields:
            uses = [fields_of(block) for block in content if fields_of(block).get("type") == "tool_use"]
            unanswered = {str(use.get("id")): str(use.get("name")) for use in uses}
            said = [kept for block in content if (kept := _without_thinking(block))]
            turn = filled(**{key: fields.get(key) for key in _KEPT})
            turns = [turn | {"content": said}] if said or "tool_calls" in turn else []
        else:
            continue  # encrypted reasoning
        messages += [Record(record.place, turn | {"timestamp": fields.get("ts")}) for turn in turns]
    yield Conversation(None, messages, is_log=True, injected=injected)


def _blocks(content: object) -> list[object]:
    if isinstance(content, list):
        return content
    return [] if content is None else [{"type": "text", "text": result_text(content)}]


def _without_thinking(block: object) -> object:
    if not isinstance(text := fields_of(block).get("text"), str) or fields_of(block).get("type") != "text":
        return block
    head, *thoughts = text.split("<thinking>")
    said = "".join([head, *(thought.partition("</thinking>")[2] for thought in thoughts)]).strip()
    return said and {"type": "text", "text": said}


def _from_user(content: list[object], unanswered: dict[str, str]) -> list[Fields]:
    """The results first, as a server expects them, then what the user typed, then the files that they mentioned."""
    results: list[Fields] = []
    typed: list[str] = []
    attached: list[str] = []
    is_open = False  # whether the last result is only a heading, with its text in the next block
    for block in content:
        fields = fields_of(block)
        is_result = fields.get("type") == "tool_result"
        text = blocks.text_of(fields.get("content") if is_result else [block])
        if not is_result and text.startswith(_DETAILS):
            is_open = False
            continue
        heading = None if is_open and not is_result else _RESULT.match(text)
        if is_result or heading:
            results.append(_result(fields, heading[1] if heading else None, unanswered))
            text, is_open = text[heading.end() :] if heading else text, True
        is_asked = is_open and results[-1]["name"] in _ASKING
        may_report = is_asked or (_REPORT.match(text) and not (is_open and text.startswith("<")))
        if may_report and (found := _typed(text)):
            before, said, after = found
            typed.append(said)
            attached += [after[tag.start() :]] if (tag := _ATTACHED.search(after)) else []
            if is_open:
                results[-1]["content"] += before
        elif is_open:
            results[-1]["content"] += text
        elif fields.get("type") == "image" and not typed and results:
            results[-1]["content"] += f"\n{text}"
        elif fields.get("type") == "image" or not (results or _NOTICE.match(text.lstrip())):
            typed.append(text)
        is_open = is_open and not is_result and not text
    said = "\n".join(filter(None, typed))
    files = [{"role": "tool", "name": "mentioned file", "content": text} for text in attached]
    return [*results, *([{"role": "user", "content": said}] if said else []), *files]


def _result(block: Fields, name: str | None, unanswered: dict[str, str]) -> Fields:
    """A result in plain text names only its tool."""
    call = first(block, ["tool_use_id"]) or next((call for call, tool in unanswered.items() if tool == name), None)
    result = {"role": "tool", "name": unanswered.pop(str(call), name), "tool_call_id": call, "content": ""}
    return blocks.failed(result) if block.get("is_error") else result


def _typed(text: str) -> tuple[str, str, str] | None:
    """What stands before, between and after the tags."""
    if not (tag := _TYPED.search(text)):
        return None
    said, closing, after = text[tag.end() :].partition(f"</{tag[1]}>")
    return (text[: tag.start()].strip(), said.strip(), after) if closing else None
