// Real nodes on loopback, from the binary that FRESHET names.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

const BINARY = process.env.FRESHET;
if (!BINARY) throw new Error("FRESHET does not name the binary\n  fix: run .ci/console BINARY");

async function freshet(words, input) {
  const running = promisify(execFile)(BINARY, words);
  running.child.stdin.end(input);
  return (await running).stdout.trim();
}

class Node {
  url = "http://127.0.0.1:0";

  constructor(folder, options) {
    this.folder = folder;
    this.options = options.flatMap((option) => ["--set", option]);
  }

  run(...words) {
    return freshet([...words, "--dir", this.folder]);
  }

  sql(text, ...flags) {
    return this.run("sql", "-e", text, ...flags);
  }

  publish(stream, rows) {
    const lines = rows.map((row) => `${JSON.stringify(row)}\n`).join("");
    return freshet(["publish", stream, "--dir", this.folder], lines);
  }

  /** A second start is on the HTTP port of the first, where an open console looks for it. */
  async start() {
    const ports = ["--listen", "/ip4/127.0.0.1/tcp/0", "--http", new URL(this.url).host];
    this.process = spawn(BINARY, ["node", "--dir", this.folder, ...ports, ...this.options]);
    this.exited = once(this.process, "close");
    let log = "";
    this.process.stderr.on("data", (text) => {
      log += text;
    });
    const ready = once(createInterface(this.process.stdout), "line");
    const [line] = await Promise.race([ready, this.exited]);
    if (typeof line !== "string") throw new Error(`the node did not start:\n${log}`);
    this.url = line.replace("ready ", "");
    return this;
  }

  async stop() {
    this.process?.kill("SIGKILL");
    await this.exited;
  }
}

export class Federation {
  nodes = [];

  /** Every node gets the options. */
  static async create(...options) {
    const folder = await mkdtemp(join(tmpdir(), "freshet-console-"));
    return Object.assign(new Federation(), { folder, options });
  }

  /** `how` is `init`, or `join` and an invitation. */
  async add(name, how) {
    const node = new Node(join(this.folder, name), this.options);
    this.nodes.push(node);
    await node.run(...how, "--name", name);
    return node.start();
  }

  async invite(inviter, name, role = "entity") {
    return this.add(name, ["join", await inviter.run("invite", "--as", role)]);
  }

  async close() {
    await Promise.all(this.nodes.map((node) => node.stop()));
    await rm(this.folder, { recursive: true, force: true });
  }
}
