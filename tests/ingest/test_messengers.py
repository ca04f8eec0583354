"""Slack, Discord, Telegram, WhatsApp's locales and WebVTT."""

import pytest

from memengine import FormatError
from tests.ingest.samples import T, write

RULE = "=" * 62


def spoken(memory, session):
    return [(message.role, message.name, message.content) for message in memory.messages(session)]


def slack(number, words, **more):
    return {"type": "message", "user": "U1", "text": words, "ts": f"177857460{number}.000100", **more}


@pytest.mark.parametrize("named", ["", "dev/2026-05-12.json"])
def test_slack_names_people_and_keeps_bots_and_notices_apart(quick, tmp_path, named):
    write(tmp_path, "in/users.json", [{"id": "U1", "name": "ana", "profile": {"real_name": "Ana Roy"}}])
    write(tmp_path, "in/channels.json", [{"id": "C1", "name": "dev"}])
    write(tmp_path, "in/integration_logs.json", [{"change_type": "added"}])
    day = [
        slack(0, "<@U1> has joined the channel", subtype="channel_join"),
        slack(1, "<!here> <@U1> see <#C1>, <https://a.example|this> &amp; more", attachments=[{"text": "A preview"}]),
        slack(2, "", files=[{"name": "plan.pdf"}], user="U9", user_profile={"real_name": "Guest"}, thread_ts="1.2"),
        slack(3, "", subtype="bot_message", username="CI", attachments=[{"title": "Build failed"}]),
        slack(4, "Old", subtype="message_changed"),
    ]
    write(tmp_path, "in/dev/2026-05-12.json", day)
    assert quick.ingest(tmp_path / "in" / named).problems == []
    assert spoken(quick, "dev/2026-05-12") == [
        ("tool", None, "@Ana Roy has joined the channel"),
        ("user", "Ana Roy", "@here @Ana Roy see #dev, this (https://a.example) & more"),
        ("user", "Guest", "[file: plan.pdf]"),
        ("assistant", "CI", "Build failed"),
    ]
    assert quick.messages("dev/2026-05-12")[2].metadata == {"channel": "dev", "thread": "1.2"}


def test_an_edit_replaces_its_message_in_place_and_an_older_export_does_not_undo_it(quick, tmp_path):
    old = write(tmp_path, "old/dev/2026-05-12.json", [slack(1, "At six."), slack(2, "Fine.")])
    new = write(tmp_path, "new/dev/2026-05-12.json", [slack(1, "At ten.", edited={"ts": T[0]}), slack(2, "Fine.")])
    reports = [quick.ingest(path) for path in (old, new, write(tmp_path, "copy/dev/2026-05-12.json", old.read_text()))]
    assert [(report.corrected, report.problems) for report in reports] == [(0, []), (1, []), (0, [])]
    assert [message.content for message in quick.messages("dev/2026-05-12")] == ["At ten.", "Fine."]


def test_the_file_does_not_undo_an_edit_that_was_made_in_memory(quick, tmp_path):
    quick.ingest(write(tmp_path, "dev/2026-05-12.json", [slack(1, "My PIN is secret.")]))
    quick.edit({"role": "user", "content": "Gone.", "id": slack(1, "")["ts"]}, session="dev/2026-05-12")
    quick.ingest(write(tmp_path, "dev/2026-05-12.json", [slack(1, "My PIN is secret."), slack(2, "Fine.")]))
    assert [message.content for message in quick.messages("dev/2026-05-12")] == ["Gone.", "Fine."]


def test_discord_json(quick, tmp_path):
    ana = {"id": "7", "name": "ana_r", "nickname": "Ana"}
    posts = [
        {"type": "GuildMemberJoin", "content": "Joined the server."},
        {"type": "Reply", "content": "<@7> <:wave:12>", "mentions": [ana], "attachments": [{"fileName": "a.png"}]},
        {"type": "20", "content": "", "author": {"name": "CI", "isBot": True}, "embeds": [{"title": "Build failed"}]},
        {"type": "Default", "content": "", "forwardedMessage": {"content": "I live in Oslo."}},
    ]
    listed = [{"id": str(n), "timestamp": T[n], "author": ana} | post for n, post in enumerate(posts)]
    quick.ingest(write(tmp_path, "a.json", {"guild": {}, "channel": {"id": "2"}, "messages": listed}))
    assert spoken(quick, "discord-2") == [
        ("tool", None, "Ana: Joined the server."),
        ("user", "Ana", "@Ana :wave:\n[file: a.png]"),
        ("assistant", "CI", "Build failed"),
        ("tool", "forwarded message", "I live in Oslo."),
    ]


def test_discord_text_asks_for_the_date_order(quick, tmp_path):
    export = (
        f"{RULE}\nGuild: Club\nChannel: Text / help\nTopic: Ask\n{RULE}\n\n"
        "[03/04/2026 10:20] ana (pinned)\nSee:\n[03/04/2026 10:19] a log line\n\n"
        "{Attachments}\nhttps://cdn.example/1/a%20b.png?ex=1\n\n{Embed}\nA preview\n\n{Reactions}\nok (2)\n\n"
        f"[03/04/2026 10:21] ben\nJoined the server.\n\n\n{RULE}\nExported 2 message(s)\n{RULE}\n"
    )
    with pytest.raises(FormatError, match="--date-order"):
        quick.ingest(write(tmp_path, "help.txt", export))
    quick.ingest(tmp_path / "help.txt", date_order="dmy")
    assert spoken(quick, "help") == [
        ("user", "ana", "See:\n[03/04/2026 10:19] a log line\n[file: a b.png]"),
        ("tool", None, "ben: Joined the server."),
    ]


def test_telegram_account_export(quick, tmp_path):
    posts = [
        {"type": "service", "actor": "Ana", "action": "invite_members", "members": ["Ben"], "text": ""},
        {"text": ["See ", {"type": "text_link", "text": "this", "href": "https://a.example"}], "photo": "photos/a.jpg"},
        {"text": "I live in Oslo.", "forwarded_from": "Ben"},
        {"text": "Noted.", "from": "Helper", "from_id": "user5"},
    ]
    about = {"type": "message", "date": "2026-05-12T10:30:00", "date_unixtime": "1778574600", "from": "Ana"}
    chat = {"id": 5, "type": "bot_chat", "messages": [about | {"id": n} | post for n, post in enumerate(posts)]}
    quick.ingest(write(tmp_path, "result.json", {"chats": {"list": [{"id": 4, "messages": []}, chat]}}))
    assert spoken(quick, "telegram-5") == [
        ("tool", None, "Ana: invite members: Ben"),
        ("user", "Ana", "See this (https://a.example)\n[image]"),
        ("user", "Ben", "I live in Oslo."),
        ("assistant", "Helper", "Noted."),
    ]
    assert quick.messages("telegram-5")[0].timestamp.isoformat() == "2026-05-12T08:30:00+00:00"


@pytest.mark.parametrize("layout", ["{} - {}", "[{}] {}"])
@pytest.mark.parametrize(
    "time",
    [
        *("٢٤\u200f/٨\u200f/٢٠٢٦، ٦:٠٥ م", "۱۴۰۵/۶/۲،\u200f ۱۸:۰۵", "२४/८/२६, ६:०५ अपराह्न", "২৪/৮/২৬, ৬:০৫ PM"),
        *(
            "24/8/26, 6:05 μ.μ.",
            "24.08.2026, 6:05 ПП",
            "24.08.26 г., 18:05 ч.",
            "18:05, 24/08/2026",
            "6:05 CH 24/08/2026",
        ),
        *("24/8/2569 18:05 น.", "2026-08-24, 18 h 05", "2026. 08. 24. du. 6:05", "2026. 8. 24. 오후 6:05"),
        *("2026/8/24 下午6:05", "24/8/26, 6:05\u202fp.\u00a0m.", "24-08-2026 18:05", "24.8.2026 klo 18.05"),
        *("24/08/2026 6:05 PTG", "2026-08-24 18:05", "24/08/2026 à 18:05", "24.08.26, 6:05 abends"),
    ],
)
def test_whatsapp_times_of_other_locales(quick, tmp_path, layout, time):
    chat = [layout.format(time, turn) for turn in ("Ana Roy: Hi\nthere", "+49 151 234: Yes", "Ana Roy: Good")]
    quick.ingest(write(tmp_path, "chat.txt", "\n".join(chat)))
    assert spoken(quick, "chat") == [
        ("user", "Ana Roy", "Hi\nthere"),
        ("user", "+49 151 234", "Yes"),
        ("user", "Ana Roy", "Good"),
    ]
    assert {message.timestamp.isoformat() for message in quick.messages("chat")} == {"2026-08-24T18:05:00+00:00"}


def test_a_short_year_in_a_thai_chat_is_buddhist(quick, tmp_path):
    quick.ingest(write(tmp_path, "chat.txt", "24/8/69 18:05 - Nok: สวัสดี\n24/8/69 18:06 - Lek: ครับ\n"))
    assert quick.messages("chat")[0].timestamp.isoformat() == "2026-08-24T18:05:00+00:00"


def test_an_unknown_word_for_the_afternoon_is_refused(quick, tmp_path):
    with pytest.raises(FormatError, match=r"'alasiri'.*24-hour clock"):
        quick.ingest(write(tmp_path, "chat.txt", "24/08/2026, 6:05 alasiri - Ana: Hi\n" * 3))


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (
            [
                "<v Roy, Ana>We renew</v>",
                "<v Roy, Ana>in <b>May</b>\n&amp; June.</v> <v.loud Ben>Good.",
                "<v Ben>Note: no.",
            ],
            [("Roy, Ana", "We renew in May & June."), ("Ben", "Good."), ("Ben", "Note: no.")],
        ),
        (["Ana: We renew", "in May.", "Ben: Good.\n\nNOTE a remark"], [("Ana", "We renew in May."), ("Ben", "Good.")]),
        (
            [" \nwe<00:00:01.000><c> renew</c>", "we renew\n ", "we renew\nin<00:00:02.000><c> May</c>"],
            [("unknown speaker", "we renew in May")],
        ),
    ],
)
def test_webvtt_joins_a_sentence_and_finds_its_speaker(quick, tmp_path, cues, expected):
    blocks = [f"cue-{n}\n00:0{n}.000 --> 00:0{n}.900 align:start\n{cue}" for n, cue in enumerate(cues)]
    quick.ingest(write(tmp_path, "call.vtt", "\n\n".join(["WEBVTT\nKind: captions", *blocks])))
    assert [(message.name, message.content) for message in quick.messages("call")] == expected
    assert quick.messages("call")[0].metadata == {"offset": "00:00.000"}
