// Lists and calls tools with two old releases of the official TypeScript client.
//
// Usage: old-clients.mts PATH_OF_MCP_CONFORMANCE URL_OF_MCP_CONFORMANCE

import assert from "node:assert/strict";

import { Client as Client2024 } from "sdk-2024/client/index.js";
import { StdioClientTransport } from "sdk-2024/client/stdio.js";
import { Client as Client2025 } from "sdk-2025/client/index.js";
import { StreamableHTTPClientTransport } from "sdk-2025/client/streamableHttp.js";

interface Client {
  listTools(): Promise<{ tools: { name: string }[] }>;
  callTool(call: { name: string }): Promise<Record<string, unknown>>;
  close(): Promise<void>;
}

async function firstBlock(client: Client, name: string): Promise<{ type: string; text: string }> {
  const { content } = await client.callTool({ name });
  assert(Array.isArray(content));
  return content[0];
}

/** `audioType` is the type of the block in which this revision gets a recording. */
async function check(client: Client, revision: string, audioType: string): Promise<void> {
  const { tools } = await client.listTools();
  assert(tools.some((tool) => tool.name === "test_simple_text"));
  assert.match((await firstBlock(client, "test_simple_text")).text, /simple text/);
  assert.equal((await firstBlock(client, "test_audio_content")).type, audioType);
  await client.close();
  console.log(`ok: the TypeScript client, ${revision}`);
}

const [command, url] = process.argv.slice(2);
const identity = { name: "old", version: "1" };

const overStdio = new Client2024(identity, { capabilities: {} });
await overStdio.connect(new StdioClientTransport({ command }));
await check(overStdio, "2024-11-05", "resource");

const overHttp = new Client2025(identity);
await overHttp.connect(new StreamableHTTPClientTransport(new URL(url)));
await check(overHttp, "2025-03-26", "audio");
