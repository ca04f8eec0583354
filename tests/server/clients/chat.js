// Talks to the proxy with OpenAI's SDK, and prints what it got.
import OpenAI from "openai";

const [baseURL, apiKey] = process.argv.slice(2);
const client = new OpenAI({ baseURL, apiKey, maxRetries: 0 });
const tools = [{ type: "function", function: { name: "open", parameters: { type: "object" } } }];

await client.chat.completions.create({ model: "m", messages: [{ role: "user", content: "My locker is number 214." }] });

const messages = [{ role: "user", content: "Open my locker." }];
const call = await client.chat.completions.stream({ model: "m", messages, tools }).finalMessage();
messages.push(call, { role: "tool", tool_call_id: call.tool_calls[0].id, content: "opened" });
const text = await client.chat.completions.stream({ model: "m", messages, tools }).finalContent();

const status = await client.chat.completions.create({ model: "m", messages }).catch((error) => error.status);
console.log(JSON.stringify({ arguments: call.tool_calls[0].function.arguments, text, status }));
