import io
import sys
import zipfile

import pytest

from memengine import FormatError
from memengine.ingest import limits
from tests.ingest.samples import write
from tests.support import HashEmbedder

HANDBOOK = """# Handbook

## Travel

### Trains
Staff may book second class trains up to 120 euros.

## Parking
The parking permit costs 35 euros and is collected from reception.

## Lunch
The canteen serves lunch from noon.
"""
EDITED = HANDBOOK.replace("120", "180").replace(
    "## Parking\nThe parking permit costs 35 euros and is collected from reception.\n\n", ""
)
HTML = """<!DOCTYPE html><html><head>{}<style>p {{}}</style><script>track()</script></head>
<body><h1>Handbook</h1><h2>Café</h2><p>Crêpes cost 4&nbsp;euros.</p></body></html>"""


def pdf(*pages):
    count = len(pages)
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(count))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {count} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for number, text in enumerate(pages):
        drawn = f"BT /F 12 Tf 72 700 Td ({text}) Tj ET"
        page = f"/MediaBox [0 0 612 792] /Resources << /Font << /F 3 0 R >> >> /Contents {5 + 2 * number} 0 R"
        objects += [
            f"<< /Type /Page /Parent 2 0 R {page} >>",
            f"<< /Length {len(drawn)} >>\nstream\n{drawn}\nendstream",
        ]
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, each in enumerate(objects, start=1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n{table}{trailer}".encode()


def docx(*paragraphs):
    body = "".join(
        f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>'
        for style, text in paragraphs
    )
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            "[Content_Types].xml", '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types"/>'
        )
        archive.writestr("word/document.xml", f'<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>')
    return packed.getvalue()


def hits(memory, question, mode="auto"):
    return [(hit.outdated, hit.text.splitlines()[-1]) for hit in memory.recall(question, mode=mode).hits]


@pytest.mark.parametrize(
    ("name", "content", "headings"),
    [
        ("h.pdf", pdf("The canteen opens at noon.", "Crepes cost 4 euros."), ["page 2"]),
        (
            "h.docx",
            docx(("Heading1", "Handbook"), ("Heading2", "Café"), ("Normal", "Crêpes cost 4 euros.")),
            ["Handbook", "Café"],
        ),
        *(
            ("h.html", HTML.format("").encode(encoding), ["Handbook", "Café"])
            for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")
        ),
        ("h", HTML.format('<meta charset="macintosh">').encode("mac-roman"), ["Handbook", "Café"]),
    ],
    ids=[
        "pdf",
        "docx",
        "html",
        "html with a mark",
        "html in UTF-16",
        "html from Windows",
        "html that names its encoding",
    ],
)
def test_a_hit_names_its_file_and_headings(quick, tmp_path, name, content, headings):
    assert quick.ingest(write(tmp_path, name, content)).files[0].format == "document"
    result = quick.recall("What do crepes cost?")
    assert (result.hits[0].file, result.hits[0].headings) == (name, headings) and "cost 4" in result.hits[0].text
    assert " > ".join([name, *headings]) in result.text and "track" not in str(quick.messages("h"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("scan.pdf", pdf(""), "OCR"),
        ("cut.pdf", pdf("Hello")[:200], "cannot be read as PDF"),
        ("cut.docx", docx(("Normal", "<")), "DOCX"),
        ("large.docx", docx(("Normal", "x" * 2**21)), "unpacks to more than"),
    ],
    ids=["scan", "cut", "malformed", "large"],
)
def test_a_document_that_cannot_be_read_says_why(quick, tmp_path, monkeypatch, name, content, cause):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 2**20)
    with pytest.raises(FormatError, match=cause):
        quick.ingest(write(tmp_path, name, content))


def test_without_the_extra_the_way_to_it_is_named_and_other_files_are_read(quick, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "markitdown", None)
    write(tmp_path / "files", "a.pdf", pdf("Hello"))
    result = quick.ingest(write(tmp_path / "files", "b.md", HANDBOOK).parent)
    assert result.sessions == ["b"] and "[documents]" in result.problems[0].message


def test_a_long_section_is_found_by_its_heading_in_every_part(quick, tmp_path):
    quick.ingest(
        write(
            tmp_path,
            "h.md",
            "# Kilns\n\n"
            + "Load it with care. " * 120
            + "\n\nThe limit is 1280 degrees.\n\n# Wheels\nThe limit is 300 rpm.",
        )
    )
    (hit,) = quick.search("kiln limit degrees", k=1)
    assert (hit.headings, hit.text) == (["Kilns"], "The limit is 1280 degrees.")


@pytest.mark.parametrize("summary_ratio", [0.2, 1])
def test_old_and_deleted_sections_are_outdated_and_return_with_their_text(open_memory, tmp_path, summary_ratio):
    memory, fare = open_memory(summary_ratio=summary_ratio), "How much may a train ticket cost?"

    def version(text):
        result = memory.ingest(write(tmp_path, "handbook.md", text))
        memory.flush()
        return result.added, result.outdated

    assert [version(HANDBOOK), version(EDITED), version(EDITED)] == [(3, 0), (1, 2), (0, 0)]
    assert hits(memory, fare)[0] == (False, "Staff may book second class trains up to 180 euros.")
    for mode in ("auto", "archive", "summaries"):
        assert all(outdated == ("120" in text or "permit" in text) for outdated, text in hits(memory, fare, mode))
    parking = memory.recall("What does the parking permit cost?")
    assert parking.status != "covered" and '"handbook.md > Handbook > Parking", outdated' in parking.text
    assert not any("120" in fact.text or "35" in fact.text for fact in memory.facts())
    assert version(HANDBOOK) == (1, 1) and memory.sessions() == ["handbook"] and memory.doctor().ok
    assert hits(memory, fare)[0] == (False, "Staff may book second class trains up to 120 euros.")


def outdated(memory):
    return {
        name: sum("outdated" in each.metadata["document"] for each in memory.messages(name))
        for name in memory.sessions()
    }


def test_a_file_is_followed_when_it_is_rewritten_or_moved_and_a_namesake_is_left_alone(quick, tmp_path):
    first = write(tmp_path / "a", "handbook.md", HANDBOOK)
    quick.ingest(first)
    quick.ingest(write(tmp_path / "b", "handbook.md", EDITED))
    assert outdated(quick) == {"handbook": 0, "handbook (2)": 0}
    first.unlink()
    quick.ingest(write(tmp_path / "moved", "handbook.md", HANDBOOK.replace("noon", "one")))
    assert outdated(quick) == {"handbook": 1, "handbook (2)": 0}
    assert quick.ingest(write(tmp_path / "moved", "handbook.md", "All is new."), dry_run=True).outdated == 3
    assert outdated(quick)["handbook"] == 1
    quick.ingest(tmp_path / "moved/handbook.md")
    assert outdated(quick) == {"handbook": 4, "handbook (2)": 0}


def test_an_open_file_is_known_by_its_name_and_an_export_keeps_what_is_outdated(quick):
    for text in (HANDBOOK, EDITED):
        file = io.BytesIO(text.encode())
        file.name = "handbook.md"
        quick.ingest(file)
    quick.export(exported := io.BytesIO())
    quick.scoped("copy").ingest(io.BytesIO(exported.getvalue()))
    assert outdated(quick) == outdated(quick.scoped("copy")) == {"handbook": 2}


def texts(memory, *, outdated):
    held = [each for name in memory.sessions() for each in memory.messages(name)]
    return "\n".join(each.content for each in held if ("outdated" in each.metadata["document"]) == outdated)


def test_only_the_paragraphs_that_changed_are_outdated_though_the_cuts_move(quick, tmp_path):
    paragraphs = [f"Rule {number} is this. " + "It holds at all times. " * 14 + "Keep it." for number in range(30)]
    quick.ingest(write(tmp_path, "rules.txt", "\n\n".join(paragraphs)))
    edited = ["A preface. " * 30, *paragraphs[:20], *paragraphs[21:]]
    assert quick.ingest(write(tmp_path, "rules.txt", "\n\n".join(edited))).outdated == 1
    assert texts(quick, outdated=True) == paragraphs[20] and texts(quick, outdated=False).count("Rule") == 29
    quick.ingest(write(tmp_path, "rules.txt", "\n\n".join(paragraphs)))
    assert "Rule" not in texts(quick, outdated=True) and texts(quick, outdated=False).count("Rule") == 30


def test_a_document_that_comes_to_quote_a_dialogue_stays_one(quick, tmp_path):
    quick.ingest(write(tmp_path, "guide.md", "# Guide\n\nThe limit is 5."))
    quick.ingest(write(tmp_path, "guide.md", "# Guide\n\nThe limit is 6.\n\nUser: hi\nAssistant: hello\n"))
    assert texts(quick, outdated=True) == "The limit is 5." and "limit is 6" in texts(quick, outdated=False)


def test_a_forgotten_sentence_stays_out_when_its_section_is_edited(open_memory, tmp_path):
    memory = open_memory(embedder=HashEmbedder(), summary_ratio=1)
    memory.ingest(write(tmp_path, "door.md", "# Door\n\nThe door code is 4471. Knock first."))
    memory.flush()
    memory.forget(fact=memory.facts(matching="4471")[0].id)
    for more in ("", "\n\n# Bell\n\nIt is broken."):
        assert not memory.ingest(
            write(tmp_path, "door.md", f"# Door\n\nThe door code is 4471. Knock twice.{more}")
        ).problems
    assert "twice" in texts(memory, outdated=False) and "4471" not in str(memory.messages("door"))


def test_values_and_headings_are_as_they_were_written(quick, tmp_path):
    page = '<html><h1>OS<a href="#os">#</a></h1><p>Give 10<sup>3</sup> to max_pool_size.</p></html>'
    quick.ingest(write(tmp_path / "api", "index.html", page))
    quick.ingest(
        write(tmp_path, "setup.md", "---\n# draft\n---\n# Setup\nRun it.\n\n~~~sh\n# as root\nmake kiln\n~~~\n")
    )
    (hit,), (code,) = quick.search("max_pool_size", k=1), quick.search("make kiln", k=1)
    assert (hit.file, hit.headings, code.headings) == ("api/index.html", ["OS"], ["Setup"])
    assert "10^3^ to max_pool_size" in hit.text
