import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { afterEach, beforeEach, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import {
  BusyError,
  CommandTimeoutError,
  ConflictError,
  DeniedError,
  NotRunningError,
  Sandbox,
} from "../dist/index.js";

let home;
let box;

beforeEach(async () => {
  home = fs.mkdtempSync("/tmp/hardpan-test-");
  process.env.HOME = home;
  process.env.PATH = "/usr/local/bin:/usr/bin:/bin";
  delete process.env.XDG_STATE_HOME;
  delete process.env.XDG_CONFIG_HOME;
  fs.mkdirSync(`${home}/project`);
  process.chdir(`${home}/project`);
  fs.writeFileSync("notes.md", "teh\n");
  box = await Sandbox.start(".", { keep: false });
});

afterEach(async () => {
  await box.close();
  process.chdir("/");
  fs.rmSync(home, { recursive: true });
});

const shell = (script) => ["sh", "-c", script];
const live = (path) => fs.readFileSync(path, "utf8");

async function until(isTrue) {
  for (let tries = 0; !(await isTrue()); tries++) {
    assert.ok(tries < 3000, `never true: ${isTrue}`);
    await sleep(20);
  }
}

const isAlive = async (pid) => (await box.exec(shell(`kill -0 ${pid}`))).exitCode === 0;

test("writes wait until they are adopted, and an adoption can be undone", async () => {
  await box.exec(["sed", "-i", "s/teh/the/", "notes.md"]);
  await box.writeFile(".envrc", "export A=1\n");
  assert.equal(live("notes.md"), "teh\n");
  assert.match(await box.diff({ paths: ["notes.md"] }), /^-teh\n\+the\n/m);
  const marks = (await box.status()).changes.map(({ path, mark }) => [path, mark]);
  assert.deepEqual(marks, [
    [".envrc", "held"],
    ["notes.md", null],
  ]);

  const adoption = await box.adopt();
  assert.equal(live("notes.md"), "the\n");
  assert.equal(fs.existsSync(".envrc"), false);
  await box.undo(adoption.number);
  assert.equal(live("notes.md"), "teh\n");
});

test("a conflict rejects, and a closed sandbox can still be decided on", async () => {
  const other = await Sandbox.start();
  await other.writeFile("notes.md", "staged\n");
  await other.close();
  fs.writeFileSync("notes.md", "mine\n");
  await assert.rejects(
    other.adopt(),
    (error) => error instanceof ConflictError && error.conflicts[0].path === "notes.md",
  );
  await assert.rejects(other.exec(["true"]), NotRunningError);
  assert.equal((await other.discard()).length, 1);
  await other.remove();
  assert.deepEqual(await Sandbox.stages(), [{ name: box.name, running: true }]);
});

test("a command has its input, variables and folder, and its exit code is a result", async () => {
  const options = { input: "in ", env: { WORD: "é" }, cwd: "/tmp" };
  const result = await box.exec(shell("cat; echo $WORD; pwd >&2; exit 124"), options);
  assert.deepEqual(
    [result.exitCode, `${result.stdout}`, `${result.stderr}`],
    [124, "in é\n", "/tmp\n"],
  );
  const cut = await box.exec(["seq", "100"], { maxOutput: 4 });
  assert.deepEqual([`${cut.stdout}`, cut.truncated], ["1\n2\n", true]);
});

test("a timeout and an abort each kill the command's children", async () => {
  const waiter = shell("sleep 600 & echo $! > /tmp/pid; echo $!; wait");
  const error = await box.exec(waiter, { timeoutMs: 4000 }).catch((error) => error);
  assert.ok(error instanceof CommandTimeoutError);
  await until(async () => !(await isAlive(error.result.stdout)));

  await box.writeFile("/tmp/pid", "");
  const controller = new AbortController();
  const aborted = box.exec(waiter, { signal: controller.signal });
  await until(async () => (await box.stat("/tmp/pid")).size > 0);
  const pid = await box.readFile("/tmp/pid");
  assert.ok(await isAlive(pid));
  controller.abort();
  await assert.rejects(aborted, { name: "AbortError" });
  await until(async () => !(await isAlive(pid)));
});

test("errors have the code of Node.js's own, or the rule and the hint", async () => {
  await assert.rejects(box.readFile("missing"), { code: "ENOENT", errno: -2, path: "missing" });
  await assert.rejects(box.readFile("."), { code: "EISDIR" });
  await assert.rejects(box.writeFile("/usr/new", ""), { code: "EROFS" });
  await assert.rejects(box.spawn(["no-such-program"]), { code: "ENOENT", path: "no-such-program" });
  await assert.rejects(box.exec("ls -l"), TypeError);
  await assert.rejects(box.exec(["true"], { timeout: 5 }), /no option timeout;/);
  await assert.rejects(Sandbox.start(".", { hidden: ["x"] }), /no option hidden/);
  await assert.rejects(box.adopt({ dry_run: true }), /no option dry_run/);
  await assert.rejects(box.discard({ paths: [] }), /`paths` is empty/);
  await assert.rejects(box.writeFile("a", "", { flag: "a" }), /no option flag/);
  await assert.rejects(Sandbox.open(".", "try-1"), /one object/);
  await assert.rejects(Sandbox.start(".", { name: box.name }), BusyError);
  await assert.rejects(
    box.call("unlisted"),
    (error) => error instanceof DeniedError && error.rule === "tools" && error.hint !== "",
  );
});

test("files are written, listed, renamed and removed inside the sandbox", async () => {
  const content = randomBytes(100_000);
  await box.writeFile("a/b/data", content);
  await box.writeFile("a/b/data", "end", { append: true });
  await box.makeDir("a/c");
  await box.rename("a/b/data", "a/data");
  await box.removePath("a/b");
  const entries = (await box.listDir("a")).map(({ name, isDirectory }) => [name, isDirectory]);
  assert.deepEqual(entries, [
    ["c", true],
    ["data", false],
  ]);
  assert.deepEqual(await box.readFile("a/data"), Buffer.concat([content, Buffer.from("end")]));
  assert.equal(await box.realpath("a/c/.."), `${box.workspace}/a`);
  assert.equal(fs.existsSync("a"), false);
});

test("streams carry every byte both ways, through a small buffer", async () => {
  const content = randomBytes(3 << 20);
  const cat = await box.spawn(["cat"], { maxOutput: 1000 });
  const hash = createHash("sha256");
  await Promise.all([pipeline(Readable.from([content]), cat.stdin), pipeline(cat.stdout, hash)]);
  assert.equal(hash.digest("hex"), createHash("sha256").update(content).digest("hex"));
  assert.equal((await cat.wait()).exitCode, 0);
});

test("a background process takes signals, and ends though nobody reads it", async () => {
  const server = await box.spawn(
    shell("trap 'echo bye >&2; exit 3' USR1; echo up; while :; do sleep 0.05; done"),
  );
  await once(server.stdout, "data");
  server.kill("SIGUSR1");
  assert.match(await text(server.stderr), /bye\n$/);
  assert.equal((await server.wait()).exitCode, 3);

  const loud = await box.spawn(["head", "-c", "3000000", "/dev/zero"], { maxOutput: 10 });
  const result = await loud.wait();
  assert.deepEqual([result.exitCode, result.stdout.length, result.truncated], [0, 10, true]);
});

test("wait has the rest of a stream whose reader has left, or that only has an encoding", async () => {
  const script = "echo ready; read go; head -c 3000000 /dev/zero";
  const loud = await box.spawn(shell(script), { maxOutput: 10 });
  const lines = createInterface({ input: loud.stdout });
  await once(lines, "line");
  lines.close();
  loud.stdin.end("go\n");
  assert.deepEqual((await loud.wait()).stdout, Buffer.alloc(10));

  const echo = await box.spawn(["echo", "é"]);
  echo.stdout.setEncoding("utf8");
  assert.equal(`${(await echo.wait()).stdout}`, "é\n");
});

test("a fork starts from a checkpoint, and an attached sandbox shares /tmp", async () => {
  await box.writeFile("notes.md", "one\n");
  const { number } = await box.checkpoint("one");
  await box.writeFile("notes.md", "two\n");
  const fork = await box.fork({ at: number, keep: false });
  assert.equal(`${await fork.readFile("notes.md")}`, "one\n");
  await fork.close();
  assert.deepEqual(await box.restore("one"), ["notes.md"]);
  assert.equal((await box.log())[0].stage, box.name);

  await box.writeFile("/tmp/shared", "yes");
  const attached = await Sandbox.attach(".", { name: box.name });
  assert.equal(`${await attached.readFile("/tmp/shared")}`, "yes");
  await attached.close();
  assert.equal((await box.status()).running, true);
  assert.equal((await box.receipts())[0].kind, "run");
});

test("a host is reached only once it is allowed", async () => {
  const server = createServer((_request, response) => response.end("hello")).listen(0, "127.0.0.1");
  await once(server, "listening");
  const host = `localhost:${server.address().port}`;
  try {
    assert.notEqual((await box.exec(["curl", "-s", host])).exitCode, 0);
    await box.allow(host);
    assert.equal(`${(await box.exec(["curl", "-s", host])).stdout}`, "hello");
  } finally {
    server.close();
  }
});

test("a program that forgets its sandbox still exits, and a killed one's stage stays", async () => {
  const index = new URL("../dist/index.js", import.meta.url);
  const program = (name, rest) => [
    "--input-type=module",
    "-e",
    `import { Sandbox } from "${index}";
    const box = await Sandbox.start(".", { name: "${name}" });
    await box.writeFile("${name}", ""); ${rest}`,
  ];
  execFileSync(process.execPath, program("forgotten", ""));
  const killed = spawn(
    process.execPath,
    program("killed", 'console.log("up"); await box.exec(["sleep", "600"]);'),
  );
  await once(killed.stdout, "data");
  killed.kill("SIGKILL");

  const left = async () => (await Sandbox.stages()).filter(({ running }) => !running);
  await until(async () => (await left()).length === 2);
  const stage = await Sandbox.open(".", { name: "killed" });
  assert.match(await stage.diff(), /diff --git a\/killed/);
  await stage.close();
});
