// The sessions, and one of them beside its summaries.

const LONG = 3000; // characters

const sessionLink = (memory, session) => el("a", { href: memory.link("sessions", { session }) }, session);

function sessions(memory, place) {
  const name = place.get("session");
  if (name) return [el("h1", name), loading(() => session(memory, name))];
  const wanted = el("input.wide", { required: true, ariaLabel: "A session's name", placeholder: "A session's name" });
  const open = () => (location.hash = memory.link("sessions", { session: wanted.value }));
  const page = (after) => memory.get("sessions", { after, limit: 50, newest_first: true });
  const card = (each) => el("li.card", sessionLink(memory, each.name), extent(each));
  return [el("h1", "Sessions"), form(open, el("div.row", wanted, el("button", "Open"))), loading(() => paged(page, card, empty("There are no sessions yet.")))];
}

function extent({ title, messages, first, last }) {
  return byline(title, counted(messages, "message"), when(first) === when(last) ? when(first) : `${when(first)} to ${when(last)}`);
}

async function session(memory, name) {
  const comparisons = comparisonsOf(memory, name);
  const page = async (after) => {
    const { items, next } = await memory.get("messages", { session: name, after, limit: 50 });
    const compared = await comparisons(items.map((message) => message.id));
    return { items: items.map((message) => [message, compared.get(message.id)]), next };
  };
  const [info, list] = await Promise.all([memory.get("session", { name }), paged(page, beside, empty("It has no messages."))]);
  const legend = el("p.faint", el("mark", "Shaded"), " text was dropped by the summary, and only the archive has it. What the summary kept stands beside it.");
  return [extent(info), legend, list];
}

/** Reads the session's summaries in order, as far as they are needed for each page of messages. */
function comparisonsOf(memory, name) {
  const compared = new Map();
  const stamps = new Map();
  let after;
  return async (ids) => {
    while (after !== null && !stamps.has(ids.at(-1))) {
      const page = await memory.get("summaries", { session: name, after, limit: 10 });
      for (const { stamp, generation, message_ids } of page.items) {
        if (generation === 1) message_ids.forEach((id) => stamps.set(id, stamp));
      }
      after = page.next;
    }
    const needed = new Set(ids.filter((id) => stamps.has(id) && !compared.has(id)).map((id) => stamps.get(id)));
    for (const { messages } of await Promise.all([...needed].map((stamp) => memory.get("comparison", { stamp })))) {
      messages.forEach((each) => compared.set(each.id, each));
    }
    return compared;
  };
}

function beside([message, compared]) {
  const passages = compared?.passages.length ? compared.passages : [{ text: bodyOf(message) }];
  const items = compared?.items.map((item) => el("p.text.kept", item.kind !== "fact" && [tag(item.kind), " "], item.text));
  return el("li.card.beside", turn(message, longText(...passages)), el("div", items ?? el("p.faint", "Not summarised yet.")));
}

function bodyOf({ content, tool_calls }) {
  return [content, ...tool_calls.map((call) => `${call.function.name}(${call.function.arguments})`)].filter(Boolean).join("\n");
}

const turn = (message, text) => el("div", byline(el("b", message.name || message.role), when(message.timestamp)), text);

/** Strings, or passages that may be dropped. Of a long text only the beginning, until more is asked for. */
function longText(...passages) {
  const node = el("p.text");
  const show = (most) => {
    let left = most;
    const parts = passages.map((passage) => {
      const { text = passage, dropped } = passage;
      const shown = text.slice(0, Math.max(0, left));
      left -= text.length;
      return shown && (dropped ? el("mark", shown) : shown);
    });
    return fill(node, parts, left < 0 && ["… ", button("Show more", () => show(most * 10))]);
  };
  return show(LONG);
}
