// Building the page. Strings only ever become text nodes, so nothing that is stored can be markup.

/** An element from "tag.class.class", its properties if the first argument is a plain object, and its children. */
function el(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

const number = (value) => value.toLocaleString("en");
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const when = (timestamp) => (timestamp ? timestamp.slice(0, 16).replace("T", " ") : "undated");
const tag = (text, style) => el(style ? `span.tag.${style}` : "span.tag", text);
const button = (label, onclick, style) => el(style ? `button.${style}` : "button", { type: "button", onclick }, label);
const byline = (...parts) => el("p.faint", parts.filter(Boolean).flatMap((part, at) => (at ? [" · ", part] : [part])));
const empty = (...text) => el("p.state", text);
const failure = (error) => el("p.error", { role: "alert" }, error.message);

function figures(pairs) {
  return el("dl.figures", pairs.map(([label, value]) => el("div.card", el("dt.faint", label), el("dd", value))));
}

function form(onsubmit, ...children) {
  return el("form", { onsubmit: (event) => (event.preventDefault(), onsubmit()) }, children);
}

/** Shows what `make` resolves to, with a loading and an error state. Of overlapping loads, the last one wins. */
async function load(node, make, { quietly = false } = {}) {
  const own = (node.loading = Symbol());
  if (!quietly) fill(node, el("p.state", { role: "status" }, "Loading…"));
  const shown = await make().catch((error) => [failure(error), button("Try again", () => load(node, make))]);
  if (node.loading === own) fill(node, shown);
}

function loading(make) {
  const node = el("div");
  load(node, make);
  return node;
}

/** A list that takes a page at a time. `page(after)` resolves to {items, next}, and `show` makes an item's node. */
async function paged(page, show, whenEmpty) {
  let { items, next } = await page();
  if (!items.length) return whenEmpty;
  const list = el("ul.list", items.map(show));
  const problem = el("div");
  const more = button("Show more", async () => {
    more.disabled = true;
    try {
      ({ items, next } = await page(next));
      const added = items.map(show);
      list.append(...added);
      if (added.length) Object.assign(added[0], { tabIndex: -1 }).focus();
      fill(problem);
    } catch (error) {
      fill(problem, failure(error));
    }
    Object.assign(more, { disabled: false, hidden: !next });
  });
  more.hidden = !next;
  return [list, problem, more];
}

/** Details that are fetched when they are first opened. */
function disclosure(label, make) {
  const details = el("details", el("summary", label));
  details.addEventListener("toggle", () => details.append(loading(make)), { once: true });
  return details;
}

/** Asks before `act`, and stays open if that fails. Resolves to whether it was done. */
function confirmed({ title, body, verb, isDangerous, act }) {
  const problem = el("div");
  const go = el(isDangerous ? "button.danger" : "button.primary", verb);
  const cancel = button("Cancel", () => dialog.close());
  cancel.autofocus = Boolean(isDangerous);
  const submit = async () => {
    go.disabled = true;
    await act().then(() => dialog.close("done"), (error) => fill(problem, failure(error)));
    go.disabled = false;
  };
  const dialog = el("dialog", { ariaLabel: title }, form(submit, el("h2", title), body, problem, el("div.row", go, cancel)));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => (dialog.remove(), resolve(dialog.returnValue === "done"))));
}

function announce(text) {
  const news = fill(document.querySelector("#news"), text);
  clearTimeout(news.timer);
  news.timer = setTimeout(() => fill(news), 4000);
}
