// Calls every tool with both lines of the official TypeScript client, which check each result
// against its output schema, and throw if it does not fit.
//
// Usage: results.mts PATH_OF_MCP_RESULTS

import assert from "node:assert/strict";

import { Client as Client2 } from "@modelcontextprotocol/client";
import { StdioClientTransport as Stdio2 } from "@modelcontextprotocol/client/stdio";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Stdio1 } from "@modelcontextprotocol/sdk/client/stdio.js";

interface Client {
  listTools(): Promise<{ tools: { name: string; outputSchema?: Record<string, unknown> }[] }>;
  callTool(call: { name: string }): Promise<Record<string, unknown>>;
  close(): Promise<void>;
}

async function check(client: Client, version: string): Promise<void> {
  const { tools } = await client.listTools();
  assert(tools.length > 0);
  const calls = tools.map(async ({ name, outputSchema }) => {
    assert(outputSchema?.properties, `${name} has no output schema`);
    const result = await client.callTool({ name }).catch((cause: unknown) => {
      throw new Error(`the client refused the result of ${name}`, { cause });
    });
    assert(!result.isError && result.structuredContent, `${name}: ${JSON.stringify(result)}`);
  });
  await Promise.all(calls);
  await client.close();
  console.log(`ok: the TypeScript client ${version} took the results of ${tools.length} tools`);
}

const [command] = process.argv.slice(2);
const identity = { name: "checker", version: "1" };

const first = new Client1(identity);
await first.connect(new Stdio1({ command }));
await check(first, "1");

const second = new Client2(identity);
await second.connect(new Stdio2({ command }));
await check(second, "2");
