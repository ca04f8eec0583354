// A namespace's size and backlog, its briefing, and import and export.

const REFRESH_MILLISECONDS = 5000;

function overview(memory) {
  const size = el("div");
  const briefing = el("div");
  const refresh = (options) => load(size, () => sizeOf(memory), options);
  const changed = () => (refresh({ quietly: true }), load(briefing, () => briefingOf(memory)));
  const timer = setInterval(() => {
    if (!size.isConnected) clearInterval(timer);
    else if (!document.hidden) refresh({ quietly: true });
  }, REFRESH_MILLISECONDS);
  refresh();
  load(briefing, () => briefingOf(memory));
  return [
    el("h1", "Overview"),
    size,
    el("h2", "Briefing"),
    briefing,
    memory.mayWrite && [el("h2", "Import"), importer(memory, changed)],
    el("div.row", button("Export this namespace", () => download(memory).catch((error) => announce(error.message)))),
  ];
}

async function sizeOf(memory) {
  const stats = await memory.get("stats");
  if (!stats.messages) return empty(`The namespace “${memory.namespace}” holds no messages yet.`);
  return [
    figures([
      ["Messages", number(stats.messages)],
      ["Sessions", number(stats.sessions)],
      ["Tokens summarised", number(stats.summarized_tokens)],
      ["Tokens of summaries", number(stats.summary_tokens)],
      ["Waiting for a summary", number(stats.pending_summary)],
      ["Waiting for a vector", number(stats.pending_embedding)],
    ]),
    stats.pending_summary > 0 && el("p.faint", "What waits can be recalled already. A session's last turns wait until their block is full."),
  ];
}

async function briefingOf(memory) {
  const { text } = await memory.get("briefing");
  if (!text) return empty("No goal, open work, decision or fact about the user is on record.");
  // Without the wrapper and its heading, and without the ids that only a model needs.
  const lines = text.split(/\n(?! {2})/).slice(2, -1).filter((line) => !line.startsWith("session="));
  return el("div.card", lines.map(briefingLine));
}

function briefingLine(line) {
  if (line.startsWith("## ")) return el("h3", line.slice(3));
  const [, day, said] = line.match(/^\[([^\]]*)\] (?:id="(?:[^"\\]|\\.)*" )*(.*)$/s) ?? [, "", line];
  return el("p.text", said, " ", el("span.faint", day));
}

function importer(memory, onDone) {
  const outcome = el("div", { role: "status" });
  const order = el("select", [["", "as the file shows"], ["dmy", "day first"], ["mdy", "month first"]].map(([value, text]) => el("option", { value }, text)));
  const picker = el("input", { type: "file", multiple: true, ariaLabel: "Files to import", onchange: () => take([...picker.files]) });
  const zone = el(
    "div.card.drop",
    el("p", "Drop transcripts, documents or a chat product's export here."),
    picker,
    el("p.faint", el("label", "Dates such as 03/04/2026: ", order)),
  );
  zone.ondragover = (event) => (event.preventDefault(), zone.classList.add("over"));
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => (event.preventDefault(), zone.classList.remove("over"), take([...event.dataTransfer.files]));

  async function take(files) {
    picker.value = "";
    for (const file of files) {
      const card = el("div.card", el("p", `${file.name}: uploading`), el("progress"));
      const show = ({ stage, done, total }) => fill(card, el("p", `${file.name}: ${stage.toLowerCase()}`), el("progress", total ? { value: done, max: total } : {}));
      outcome.prepend(card);
      fill(card, await memory.ingest(file, { date_order: order.value }, show).then((result) => imported(file, result), failure));
      onDone();
    }
    dispatchEvent(new Event("imported"));
  }
  return [zone, outcome];
}

function imported(file, { added, skipped, sessions, namespaces, problems }) {
  const spread = namespaces.length > 1 ? ` of ${counted(namespaces.length, "namespace")}` : "";
  return [
    el("p", `${file.name}: ${counted(added, "message")} added and ${number(skipped)} skipped, in ${counted(sessions.length, "session")}${spread}.`),
    problems.slice(0, 20).map(({ path, message }) => el("p.error", `${path}: ${message}`)),
    problems.length > 20 && el("p.error", `And ${number(problems.length - 20)} more.`),
  ];
}

async function download(memory) {
  const href = URL.createObjectURL(await memory.export());
  el("a", { href, download: `${memory.namespace}.jsonl` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
