// Uses the client that is generated from the OpenAPI document, and prints what it got.
import createClient from "openapi-fetch";
import type { paths } from "./api.js";

const [baseUrl, key] = process.argv.slice(2);
const client = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${key}` } });
const path = { namespace: "team/a" };

await client.POST("/v1/namespaces/{namespace}/messages", {
  params: { path },
  body: { session: "gym", messages: [{ role: "user", content: "My locker is number 214." }, "It is blue."] },
});
const recall = await client.POST("/v1/namespaces/{namespace}/recall", {
  params: { path },
  body: { query: "Which locker is mine?" },
});
const page = await client.GET("/v1/namespaces/{namespace}/messages", {
  params: { path, query: { session: "gym", limit: 1 } },
});
const missing = await client.GET("/v1/namespaces/{namespace}/summary", { params: { path, query: { stamp: "none" } } });

// @ts-expect-error The modes are typed.
const wrong = await client.POST("/v1/namespaces/{namespace}/recall", { params: { path }, body: { query: "q", mode: "all" } });

console.log(
  JSON.stringify({
    hit: recall.data?.hits[0].text,
    page: [page.data?.items.map((message) => message.content), page.data?.next !== null],
    errors: [missing.error?.error.type, wrong.error?.error.type],
  }),
);
