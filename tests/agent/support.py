"""Following pointers as a model would."""

import json
import re

_ARGUMENT = r'(\w+)=("(?:[^"\\]|\\.)*"|\w+)'
_POINTER = re.compile(rf"(\w+_(?:query|read|recall))\(((?:{_ARGUMENT}(?:, )?)+)\)")


def pointers(text):
    return [found[0] for found in _POINTER.finditer(text)]


def follow(tools, pointer):
    name, listed = _POINTER.fullmatch(pointer).group(1, 2)
    return tools.call(name, json.dumps({key: json.loads(value) for key, value in re.findall(_ARGUMENT, listed)}))


def pages(tools, reply):
    """`reply`, and those that its "Next page" leads to."""
    found = [reply]
    while onward := re.search(r"^Next page: (.*)$", found[-1], re.MULTILINE):
        found.append(follow(tools, onward[1]))
    return found


def joined(replies):
    """The text that pages of one message or summary spell."""
    bodies = (re.sub(r"\nNext page: .*\Z", "", "\n".join(reply.split("\n")[2:-1])) for reply in replies)
    return "".join(body.partition(": ")[2].replace("\n  ", "\n") for body in bodies)
