// chain.js SECONDS: spends that much CPU time in outer > middle > inner.
"use strict";

function inner(seed) {
  for (let i = 0; i < 20000; i++) seed = (Math.imul(seed, 1103515245) + i) ^ (seed >>> 7); // inner
  return seed;
}

function middle(seed) {
  return inner(seed) + 1; // middle
}

function outer(seed) {
  for (let i = 0; i < 50; i++) {
    seed = middle(seed) | 0; // outer
  }
  return seed;
}

function run(seconds) {
  const start = process.cpuUsage();
  let seed = 1;
  while (process.cpuUsage(start).user < seconds * 1e6)
    for (let i = 0; i < 8; i++) seed = outer(seed);
  return seed;
}

if (require.main === module) run(Number(process.argv[2]));
module.exports = { run, outer };
