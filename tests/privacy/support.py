"""Made-up credentials, built here so that no file holds one, and a search of a store's bytes."""

import json
import random
import string

ALNUM = string.ascii_letters + string.digits


def noise(length, alphabet=ALNUM):
    return "".join(random.Random(length).choices(alphabet, k=length))


def private_key(kind="RSA ", joint="\n", headers=(), ended=True):
    lines = [noise(64 * 9, ALNUM + "+/")[start : start + 64] for start in range(0, 64 * 9, 64)]
    begin, end = (f"-----{word} {kind}PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
    return joint.join([begin, *headers, *lines, *(["Zm8=", end] if ended else [])])


KEY = "sk-" + "proj-" + noise(96)
TOKEN = "ghp" + "_" + noise(36)


def holders(folder, *words):
    """The files that hold any of the words, in any case."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files
    return [path.name for path in files if any(word.lower().encode() in path.read_bytes().lower() for word in words)]


def write(path, value):
    path.write_text(json.dumps(value))
    return path
