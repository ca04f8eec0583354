// Signing in, choosing a namespace, and the view that the address names.

const VIEWS = { overview, facts, sessions, ask };
const header = document.querySelector("header");
const main = document.querySelector("main");
const brand = el("b", "memengine");
let account; // the key's rights and its namespaces, once signed in

function signIn(error) {
  account = undefined;
  storeKey(null);
  const key = el("input.wide", { type: "password", required: true, ariaLabel: "Key", placeholder: "memk_…", pattern: "\\s*[!-~]+\\s*", autocomplete: "current-password" });
  const lasting = el("input", { type: "checkbox" });
  const submit = () => (storeKey(key.value.trim(), { lasting: lasting.checked }), start());
  const advice = el("p", "The server printed a key at its first start. ", el("code", "memengine keys create"), " makes another.");
  fill(header, brand);
  main.loading = undefined;
  fill(main, el("div.card.narrow", el("h1", "Sign in"), advice, error && failure(error), form(submit, el("div.row", key, el("button.primary", "Sign in")), el("label", lasting, " Stay signed in on this browser"))));
  key.focus();
}

async function namespaces() {
  const names = [];
  for (let after; after !== null; ) {
    const page = await get("namespaces", { after });
    names.push(...page.items);
    after = page.next;
  }
  return names;
}

function start() {
  const linked = new URLSearchParams(location.hash.slice(1)).get("key");
  if (linked) {
    storeKey(linked);
    history.replaceState(null, "", location.pathname);
  }
  if (!storedKey()) return signIn();
  load(main, async () => {
    account ??= { key: await get("key"), names: await namespaces() };
    return view();
  });
}

function view() {
  const place = new URLSearchParams(location.hash.slice(1));
  const { key, names } = account;
  const namespace = key.namespace ?? place.get("namespace") ?? (names.includes("default") ? "default" : (names[0] ?? "default"));
  const name = Object.hasOwn(VIEWS, place.get("view")) ? place.get("view") : "overview";
  const memory = memoryOf(namespace, key);
  const tab = (each) => el("a", { href: memory.link(each), ariaCurrent: each === name ? "page" : null }, each[0].toUpperCase() + each.slice(1));
  const hadFocus = document.activeElement.id === "namespace";
  const picker = namespacePicker(namespace, name);
  fill(header, brand, el("label", picker), el("nav", Object.keys(VIEWS).map(tab)), key.read_only && tag("read-only"), button("Sign out", () => signIn()));
  (hadFocus ? picker : main).focus({ preventScroll: true });
  document.title = `${name} · ${namespace} · memengine`;
  return VIEWS[name](memory, place);
}

function namespacePicker(current, view) {
  const go = (namespace) => (location.hash = queryOf({ namespace, view }));
  const another = async () => {
    const name = el("input.wide", { required: true, ariaLabel: "Its name" });
    const body = [el("div.row", name), el("p.faint", "A new one is made when something is first added to it.")];
    picker.value = current;
    if (await confirmed({ title: "Open a namespace", body, verb: "Open", act: async () => {} })) go(name.value);
  };
  const picker = el("select", { id: "namespace", ariaLabel: "Namespace", onchange: () => (picker.value ? go(picker.value) : another()) });
  picker.list = () => {
    const options = [...new Set([...account.names, current])].map((each) => el("option", { value: each, selected: each === current }, each));
    return fill(picker, options, !account.key.namespace && el("option", { value: "" }, "Another…"));
  };
  return picker.list();
}

addEventListener("hashchange", () => {
  if (location.hash.startsWith("#key=")) account = undefined;
  start();
});
addEventListener("refused", (event) => signIn(event.detail));
addEventListener("imported", async () => {
  account.names = await namespaces();
  document.querySelector("#namespace").list();
});
// A file that is dropped beside the import's box must not replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
start();
