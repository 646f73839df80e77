// Usage: mcp-client.js current|handshake CALLS COMMAND...
// Makes the calls with the official client, and prints the tools and the results or errors as JSON.
const [revision, calls, command, ...args] = process.argv.slice(2);
const isCurrent = revision === "current";
const { Client } = await import(isCurrent ? "@modelcontextprotocol/client" : "@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = await import(isCurrent ? "@modelcontextprotocol/client/stdio" : "@modelcontextprotocol/sdk/client/stdio.js");

const client = new Client({ name: "test", version: "1" }, isCurrent ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {});
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
const { tools } = await client.listTools();
const results = [];
for (const [name, values] of JSON.parse(calls)) {
  const failure = ({ code, message }) => ({ code, message });
  results.push(await client.callTool({ name, arguments: values }).catch(failure));
}
await client.close();
console.log(JSON.stringify({ tools, results }));
