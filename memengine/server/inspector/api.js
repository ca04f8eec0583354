// The REST routes, and the key. It is sent as a header and never as a cookie, so no other site or port can use it.

const STORED = "memengine key";
const storedKey = () => sessionStorage.getItem(STORED) ?? localStorage.getItem(STORED);

function storeKey(key, { lasting = false } = {}) {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(STORED);
  if (key) (lasting ? localStorage : sessionStorage).setItem(STORED, key);
}

function queryOf(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value || value === 0));
}

async function request(path, options = {}) {
  const headers = { Authorization: `Bearer ${storedKey()}`, ...options.headers };
  const response = await fetch(`v1/${path}`, { ...options, headers }).catch(() => {
    throw new Error("The server cannot be reached. Check that memengine serve is running.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({ error: { message: `The server answered ${response.status}.` } }));
  if (response.status === 401) dispatchEvent(new CustomEvent("refused", { detail: body.error }));
  throw new Error(body.error.message);
}

const get = async (path, values = {}) => (await request(`${path}?${queryOf(values)}`)).json();

/** The calls of one namespace. */
function memoryOf(namespace, key) {
  const base = `namespaces/${encodeURIComponent(namespace)}`;
  return {
    namespace,
    mayWrite: !key.read_only,
    link: (view, values = {}) => `#${queryOf({ namespace, view, ...values })}`,
    get: (call, values) => get(`${base}/${call}`, values),
    async post(call, values) {
      const headers = { "Content-Type": "application/json" };
      return (await request(`${base}/${call}`, { method: "POST", headers, body: JSON.stringify(values) })).json();
    },
    export: async () => (await request(`${base}/export`)).blob(),
    async ingest(file, values, onProgress) {
      const options = { method: "POST", headers: { Accept: "application/x-ndjson" }, body: file };
      const response = await request(`${base}/ingest?${queryOf({ name: file.name, flush: true, ...values })}`, options);
      for await (const line of linesOf(response)) {
        if (line.error) throw new Error(line.error.message);
        if (line.result) return line.result;
        onProgress(line);
      }
      throw new Error("The connection was lost. Import the file again; nothing is added twice.");
    },
  };
}

async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}
