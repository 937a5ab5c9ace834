// With --require, holds Node.js before its script and before its exit, each time for a line of input.
"use strict";

const fs = require("node:fs");

function hold(word) {
  fs.writeSync(1, `${word}\n`);
  fs.readSync(0, Buffer.alloc(1));
}

if (require("node:worker_threads").isMainThread) {
  hold("started");
  process.on("exit", () => hold("finished"));
}
