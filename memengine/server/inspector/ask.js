// A question, what a model would get for it, and why.

const OUTCOMES = {
  covered: "Answered from the summaries",
  recalled: "Fell back to the archive",
  not_found: "Nothing was found",
};
const LEFT_OUT = 8;

function ask(memory, place) {
  const question = el("input.wide", { required: true, ariaLabel: "Question", placeholder: "A question, as an agent would ask it", value: place.get("question") ?? "" });
  const budget = el("input", { type: "number", min: 1, max: 100000, required: true, value: 1000 });
  const results = el("div", empty("Ask something, to see what a model would be given."));
  const submit = () => {
    history.replaceState(null, "", memory.link("ask", { question: question.value }));
    load(results, () => answer(memory, { query: question.value, max_tokens: budget.valueAsNumber, now: new Date().toISOString() }));
  };
  if (question.value) submit();
  return [el("h1", "Ask"), form(submit, el("div.row", question, el("label", "Token budget ", budget), el("button.primary", "Recall"))), results];
}

async function answer(memory, asked) {
  const recall = await memory.post("recall", { ...asked, explain: true });
  const archive = await memory.post("recall", { ...asked, mode: "archive" });
  const { candidates, features } = recall.explanation;
  const leftOut = candidates.filter((each) => each.left_out).slice(0, LEFT_OUT);
  return [
    el(
      "div.card",
      el("p", el(`b.${recall.status}`, OUTCOMES[recall.status]), " ", tag(recall.status, recall.status)),
      el("p", recall.reason),
      features.some((each) => Object.keys(each).length) && el("details", el("summary", "What the coverage check weighed"), features.map(signals)),
    ),
    figures([
      ["Tokens for the model", number(recall.tokens)],
      ["From the archive alone", number(archive.tokens)],
      ["Tokens saved", number(archive.tokens - recall.tokens)],
      ["Coverage score", recall.coverage.score.toFixed(2)],
    ]),
    el("h2", "What the model gets"),
    recall.text ? el("div.card", el("pre", recall.text)) : empty("Nothing."),
    recall.hits.length > 0 && [el("h2", "Hits, best first"), el("ul.list", recall.hits.map((hit) => hitCard(memory, hit, groundsOf(hit, candidates))))],
    leftOut.length > 0 && el("details", el("summary", "Left out"), el("ul.list", leftOut.map((each) => hitCard(memory, each.hit, each)))),
  ];
}

/** A message may have several items, and a candidate holds only the beginning of its text. */
function groundsOf(hit, candidates) {
  const place = (each) => JSON.stringify([each.tier, each.session, each.message_ids]);
  const own = candidates.filter((each) => !each.left_out && place(each.hit) === place(hit));
  return own.find((each) => hit.text.startsWith(each.hit.text)) ?? own[0];
}

function hitCard(memory, hit, grounds) {
  const chance = grounds?.chance ? `${(100 * grounds.chance).toFixed(0)}% likely to hold the answer` : "";
  return el(
    "li.card",
    el(hit.outdated ? "p.text.outdated" : "p.text", hit.text),
    byline(tag(hit.tier), hit.outdated && tag("outdated", "stale"), hit.speaker, when(hit.timestamp), hit.file && [hit.file, ...hit.headings].join(" > "), sessionLink(memory, hit.session), chance),
    grounds?.left_out && el("p.faint", grounds.left_out),
    Object.keys(grounds?.signals ?? {}).length ? el("details", el("summary", "Signals"), signals(grounds.signals)) : el("p.faint", "Brought in by a fact, not by its rank."),
  );
}

function signals(values) {
  const telling = Object.entries(values).filter(([, value]) => Math.abs(value) >= 0.005);
  return el("dl.signals", telling.map(([name, value]) => el("div", el("dt", name.replaceAll("_", " ")), el("dd", value.toFixed(2)))));
}
