/** One event's stacks, from the profiles that format/json.c writes, in flat arrays. */

import { hashOf, printable } from "./text.js";

/**
 * @typedef {object} Profile
 * @property {string} [title]
 * @property {number} start
 * @property {number} duration
 * @property {number} taken
 * @property {number} lost
 * @property {boolean} thinned some light stacks stand for others
 * @property {{name: string, unit: import("./text.js").Unit, live: boolean}[]} events
 * @property {string[]} kinds
 * @property {string[]} strings
 * @property {number[][]} locations kind, then name, file and line of each function, outermost first
 * @property {number[][]} labels keys and values in turn
 * @property {number[][]} stacks how much of the last stack it shares, then its other locations
 * @property {number[][]} samples event, stack, the process's and the thread's labels, count, value
 *
 * @typedef {{index: number, name: string, kind: string, file: string, hash: number}} Func
 * @typedef {{func: Func, file: string, line: number, inlined: boolean}} Frame
 * @typedef {{func: Func, self: number, total: number, baseSelf: number, baseTotal: number}} Usage
 */

/** Kinds whose functions share a name only by chance when their files differ. */
const SCRIPT_KINDS = new Set(["python", "javascript", "ruby", "php"]);

export class Stacks {
  /** @type {Func[]} */ functions = [];
  /** @type {Frame[]} */ frames = [];
  /** @type {Map<string, Func>} */ #known = new Map();
  /** Row r has the frames cells[bounds[r]] to cells[bounds[r + 1] - 1]: the process, then root
   * to leaf. */
  cells = new Int32Array(1024);
  bounds = [0];
  /** @type {number[]} Each row's weight; negative for the baseline's. */ values = [];
  /** @type {Map<string, number>} by KEY=VALUE */ labelTotals = new Map();
  /** @type {Map<string, number>} by the mark's name */ incomplete = new Map();
  total = 0;
  baseTotal = 0;
  samples = 0;

  /** @param {string} name @param {string} kind @param {string} file @param {number} line */
  #addFrame(name, kind, file, line, inlined = false) {
    const key = `${kind}\0${name}\0${SCRIPT_KINDS.has(kind) ? file : ""}`;
    let func = this.#known.get(key);
    if (!func) {
      func = { index: this.functions.length, name: printable(name), kind, file, hash: hashOf(key) };
      this.#known.set(key, func);
      this.functions.push(func);
    }
    return this.frames.push({ func, file, line, inlined }) - 1;
  }

  /** @param {number} process a frame @param {number[][]} locations @param {number} value */
  #addRow(process, locations, value) {
    let end = this.bounds[this.values.length];
    const needed = locations.reduce((sum, frames) => sum + frames.length, end + 1);
    if (needed > this.cells.length) {
      const grown = new Int32Array(2 * needed);
      grown.set(this.cells);
      this.cells = grown;
    }
    this.cells[end++] = process;
    for (const frames of locations) for (const frame of frames) this.cells[end++] = frame;
    this.bounds.push(end);
    this.values.push(value);
    if (value > 0) this.total += value;
    else this.baseTotal -= value;
  }

  /** Each location's frames. @param {Profile} profile */
  #addLocations({ locations, strings, kinds }) {
    return locations.map((entry) => {
      const frames = [];
      for (let i = 1; i < entry.length; i += 3) {
        const [name, file] = [strings[entry[i]], strings[entry[i + 1]]];
        frames.push(this.#addFrame(name, kinds[entry[0]], file, entry[i + 2], i > 1));
      }
      return frames;
    });
  }

  /** @param {Profile} profile */
  #addLabelSets({ labels, strings }) {
    return labels.map((entry) => {
      const pairs = [];
      let name = "all processes";
      for (let i = 0; i < entry.length; i += 2) {
        pairs.push(`${strings[entry[i]]}=${strings[entry[i + 1]]}`);
        if (strings[entry[i]] === "process.name") name = strings[entry[i + 1]];
      }
      return { pairs, name, frame: -1, total: 0 };
    });
  }

  /**
   * @param {Profile} profile
   * @param {string} event
   * @param {string[]} wanted labels that a sample must have
   * @param {number} scale negative for a baseline
   */
  add(profile, event, wanted, scale) {
    const eventIndex = profile.events.findIndex(({ name }) => name === event);
    const locations = this.#addLocations(profile);
    const sets = this.#addLabelSets(profile);
    /** @type {number[][]} */
    const stack = [];
    let decoded = 0;

    for (const [sampleEvent, stackIndex, processSet, threadSet, count, value] of profile.samples) {
      for (; decoded <= stackIndex; decoded++) {
        const entry = profile.stacks[decoded];
        stack.length = entry[0];
        for (let i = 1; i < entry.length; i++) stack.push(locations[entry[i]]);
      }
      const process = sets[processSet];
      const thread = sets[threadSet];
      if (sampleEvent !== eventIndex || !value) continue;
      if (!wanted.every((pair) => process.pairs.includes(pair) || thread.pairs.includes(pair)))
        continue;
      const named = process.pairs.length ? process : thread;
      if (named.frame < 0) named.frame = this.#addFrame(named.name, "process", "", 0);
      this.#addRow(named.frame, stack, value * scale);
      process.total += Math.abs(value);
      thread.total += Math.abs(value);
      if (value * scale < 0) continue;
      this.samples += count;
      const root = this.frames[stack[0]?.[0]]?.func;
      if (root?.kind === "mark") addTo(this.incomplete, root.name, value);
    }
    for (const { pairs, total } of sets)
      if (total) for (const pair of pairs) addTo(this.labelTotals, pair, total);
  }

  /** @param {number} cell */
  functionAt(cell) {
    return this.frames[this.cells[cell]].func;
  }

  /** The weight of the stacks that hold a chosen function. @param {boolean[]} chosen */
  weightThrough(chosen) {
    let weight = 0;
    this.values.forEach((value, row) => {
      let cell = this.bounds[row];
      while (cell < this.bounds[row + 1] && !chosen[this.functionAt(cell).index]) cell++;
      if (value > 0 && cell < this.bounds[row + 1]) weight += value;
    });
    return weight;
  }

  /** What each function costs; a recursion counts once. @returns {Usage[]} */
  usage() {
    const all = this.functions.map((func) => ({
      func, self: 0, total: 0, baseSelf: 0, baseTotal: 0,
    }));
    const lastRow = new Int32Array(all.length).fill(-1);
    this.values.forEach((value, row) => {
      const leaf = this.bounds[row + 1] - 1;
      for (let cell = this.bounds[row]; cell <= leaf; cell++) {
        const { index } = this.functionAt(cell);
        if (lastRow[index] === row) continue;
        lastRow[index] = row;
        if (value > 0) all[index].total += value;
        else all[index].baseTotal -= value;
      }
      all[this.functionAt(leaf).index][value > 0 ? "self" : "baseSelf"] += Math.abs(value);
    });
    return all.filter(({ total, baseTotal }) => total || baseTotal);
  }
}

/** @template Key @param {Map<Key, number>} totals @param {Key} key @param {number} value */
export function addTo(totals, key, value) {
  totals.set(key, (totals.get(key) ?? 0) + value);
}
