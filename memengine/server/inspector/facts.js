// Reading and searching the facts, and correcting, pinning or forgetting one.

const KINDS = "profile preference instruction fact goal decision rejected constraint open error fix file".split(" ");

function facts(memory, place) {
  const words = el("input.wide", { type: "search", ariaLabel: "Words in a fact", placeholder: "Words in a fact", value: place.get("matching") ?? "" });
  const kind = el("select", { ariaLabel: "Kind", onchange: () => show() }, el("option", { value: "" }, "All kinds"), KINDS.map((each) => el("option", each)));
  const outdated = el("input", { type: "checkbox", onchange: () => show() });
  const results = el("div", { tabIndex: -1 });

  function show(options) {
    const only = { matching: words.value.trim(), kind: kind.value, outdated: outdated.checked };
    const page = (after) => memory.get("facts", { ...only, after, limit: 30, newest_first: true });
    const none = only.matching || only.kind ? "No fact matches. Ask also searches by meaning, and in the archive." : "Memory holds no facts yet.";
    return load(results, () => paged(page, (fact) => factCard(memory, fact, changed), empty(none)), options);
  }
  const changed = () => show({ quietly: true }).then(() => results.focus());
  show();
  return [
    el("h1", "Facts"),
    form(show, el("div.row", words, kind, el("label", outdated, " Also outdated"), el("button.primary", "Search"))),
    results,
  ];
}

function factCard(memory, fact, changed) {
  const action = (label, ask) => button(label, async () => (await confirmed(ask(memory, fact))) && changed());
  const actions = [!fact.outdated && [action("Correct", correction), action(fact.pinned ? "Unpin" : "Pin", pinning)], action("Forget", forgetting)];
  return el(
    "li.card",
    el("div.row", el("div.wide", statement(memory, fact)), memory.mayWrite && el("div.row.actions", actions)),
    disclosure("Source and history", () => provenance(memory, fact)),
  );
}

function statement(memory, fact) {
  const marks = [fact.pinned && tag("pinned", "pinned"), fact.outdated && tag("outdated", "stale")];
  return [
    el(fact.outdated ? "p.text.outdated" : "p.text", fact.text),
    byline(tag(fact.kind), ...marks, fact.speaker, when(fact.timestamp), sessionLink(memory, fact.session)),
  ];
}

async function provenance(memory, fact) {
  const read = (id) => memory.get("message", { session: fact.session, message_id: id });
  const [history, ...sources] = await Promise.all([memory.get("history", { fact: fact.id }), ...fact.message_ids.slice(-3).map(read)]);
  return [
    el("h3", "Source"),
    sources.map((message) => turn(message, longText(bodyOf(message)))),
    el("h3", "History"),
    history.facts.length > 1 ? history.facts.map((each) => statement(memory, each)) : el("p", "It replaced nothing, and nothing has replaced it."),
  ];
}

function correction(memory, fact) {
  const text = el("textarea", { rows: 3, required: true, maxLength: 2000, ariaLabel: "What is true", value: fact.text });
  return {
    title: "Correct this fact",
    body: [text, el("p.faint", "Write what is true, in words that stand alone. The old fact stays, marked as outdated.")],
    verb: "Correct",
    act: () => memory.post("remember", { text: text.value, replaces: fact.id, pinned: fact.pinned }).then(() => announce("Corrected.")),
  };
}

function pinning(memory, fact) {
  const [verb, effect] = fact.pinned ? ["Unpin", "It will be shown only where it matters."] : ["Pin", "It is stated again as the user's, and shown in every briefing and for every request."];
  return {
    title: `${verb} this fact?`,
    body: [el("p.text", fact.text), el("p.faint", effect)],
    verb,
    act: () => memory.post("remember", { text: fact.text, replaces: fact.id, pinned: !fact.pinned }).then(() => announce(`${verb}ned.`)),
  };
}

function forgetting(memory, fact) {
  return {
    title: "Forget this fact?",
    body: [el("p.text", fact.text), el("p.faint", "It is cut out of its messages, which cannot be undone. A fact that it replaced holds again. Its bytes leave the disk at the next purge.")],
    verb: "Forget",
    isDangerous: true,
    act: () => memory.post("forget", { fact: fact.id }).then(() => announce("Forgotten.")),
  };
}
