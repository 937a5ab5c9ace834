// cases.js CASE SECONDS [ARGUMENT]: one way of being hard to profile, for that much CPU time.
"use strict";

const fs = require("node:fs");
const vm = require("node:vm");
const { Worker } = require("node:worker_threads");

const [name, seconds, argument] = process.argv.slice(2);

function repeat(action) {
  const start = process.cpuUsage();
  for (let used = 0; used < seconds * 1e6; ) {
    action();
    const { user, system } = process.cpuUsage(start);
    used = user + system;
  }
}

function burn(seed = 1) {
  for (let i = 0; i < 300000; i++) seed = (Math.imul(seed, 1103515245) + i) ^ (seed >>> 7);
  return seed;
}

function descend(depth) {
  return (depth > 1 ? descend(depth - 1) : burn()) + 1;
}

function readZeroes(file, buffer) {
  return fs.readSync(file, buffer);
}

class Größe {
  get 計算() {
    return burn();
  }
}

// A loop that counts down from its argument, exported as "f".
const WASM = "0061736d0100000001050160017f0003020100070501016600000a10010e000340200041016b22000d000b0b";

const cases = {
  deep: () => repeat(() => descend(500)),

  system() {
    const [file, buffer] = [fs.openSync("/dev/zero"), Buffer.alloc(4 << 20)];
    repeat(() => readZeroes(file, buffer));
  },

  addon() {
    const addon = require(argument);
    repeat(function intoAddon() {
      addon.callBack(function fromAddon() {
        return burn();
      });
    });
  },

  worker() {
    const source = `require(${JSON.stringify(`${__dirname}/chain.js`)}).run(${seconds});
      require("node:worker_threads").parentPort.postMessage("done");
      setInterval(() => {}, 1000);`;
    const worker = new Worker(source, { eval: true });
    // It stays alive, as a service's would, while the main thread reaches its exit.
    worker.on("message", () => process.emit("exit") || process.exit());
  },

  names() {
    const holder = {};
    holder.inferred = function () {
      return new Größe().計算;
    };
    const named = { "<script>alert(1)</script>😀": () => holder.inferred() };
    repeat(() => Object.values(named).forEach((call) => call()));
  },

  engines() {
    const { f } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(WASM, "hex"))).exports;
    const text = "ab".repeat(300);
    repeat(function inEngines() {
      f(3e6);
      return /(?:a|b)*?c|(?:ab)+d/.test(text);
    });
  },

  // Functions die young and others take their addresses. Each calls only its own partner.
  churn() {
    let serial = 0;
    repeat(() => {
      serial++;
      vm.runInThisContext(`(function caller${serial}() {
        return (function callee${serial}(seed) {
          for (let i = 0; i < 2e6; i++) seed = (Math.imul(seed, 1103515245) + i) ^ (seed >>> 7);
          return seed;
        })(1);
      })()`);
      if (serial % 4 === 0) gc();
    });
  },
};

cases[name]();
