/** Call trees. A node finds its children when they are first drawn, so the work that a graph
 * takes depends on the screen and not on the profile. */

import { addTo } from "./stacks.js";

/**
 * @typedef {import("./stacks.js").Stacks} Stacks
 * @typedef {import("./stacks.js").Func} Func
 * @typedef {object} Reading How the stacks are read.
 * @property {Stacks} stacks
 * @property {Int32Array} origins each row's cell at the root's depth
 * @property {1 | -1} direction towards the leaves, or towards the roots
 */

/** @type {Func} */
const EVERYTHING = { index: -1, name: "all", kind: "process", file: "", hash: 0 };

export class CallNode {
  /** @type {number[]} */ rows = [];
  /** @type {CallNode[] | undefined} */ #children;
  value = 0;
  base = 0;

  /** @param {Reading} reading @param {Func} func @param {CallNode} [parent] */
  constructor(reading, func, parent) {
    this.reading = reading;
    this.func = func;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** A comparison draws both sides, so that what has vanished still has a place. */
  get weight() {
    return this.value + this.base;
  }

  /** @param {number} row */
  include(row) {
    const value = this.reading.stacks.values[row];
    this.rows.push(row);
    if (value > 0) this.value += value;
    else this.base -= value;
  }

  /** The row's cell at this depth, or -1 past its end. @param {number} row @param {number} depth */
  #cell(row, depth) {
    const { stacks, origins, direction } = this.reading;
    const cell = origins[row] + direction * depth;
    return cell >= stacks.bounds[row] && cell < stacks.bounds[row + 1] ? cell : -1;
  }

  /** Heaviest first. */
  get children() {
    if (this.#children) return this.#children;
    /** @type {Map<Func, CallNode>} */
    const found = new Map();
    /** @type {CallNode | undefined} */
    let child;
    for (const row of this.rows) {
      const cell = this.#cell(row, this.depth + 1);
      if (cell < 0) continue;
      const func = this.reading.stacks.functionAt(cell);
      if (child?.func !== func) child = found.get(func);
      if (!child) found.set(func, (child = new CallNode(this.reading, func, this)));
      child.include(row);
    }
    this.#children = [...found.values()].sort((a, b) => b.weight - a.weight);
    return this.#children;
  }

  /** Its weight as a leaf, and its weight at each line of source, heaviest first. */
  breakdown() {
    const { stacks } = this.reading;
    /** @type {Map<import("./stacks.js").Frame, number>} */
    const frames = new Map();
    /** @type {Map<string, number>} */
    const places = new Map();
    let self = 0;
    for (const row of this.rows) {
      const cell = this.#cell(row, this.depth);
      if (cell < 0) continue;
      addTo(frames, stacks.frames[stacks.cells[cell]], Math.abs(stacks.values[row]));
      if (cell === stacks.bounds[row + 1] - 1) self += Math.max(stacks.values[row], 0);
    }
    for (const [{ file, line, inlined }, value] of frames)
      if (file) addTo(places, file + (line ? `:${line}` : "") + (inlined ? " (inlined)" : ""), value);
    return { self, places: [...places].sort((a, b) => b[1] - a[1]) };
  }

  /** From the root to this node. */
  get lineage() {
    const nodes = [];
    for (let node = /** @type {CallNode | undefined} */ (this); node; node = node.parent)
      nodes.push(node);
    return nodes.reverse();
  }

  /** Names this node in a link. */
  get path() {
    return this.lineage.slice(1).map(({ func }) => func.hash.toString(36)).join(".");
  }

  /** The node at a path, or the last that exists on the way. @param {string} path */
  find(path) {
    /** @type {CallNode} */
    let node = this;
    for (const step of path.split(".")) {
      const hash = parseInt(step, 36);
      const next = node.children.find(({ func }) => func.hash === hash);
      if (!next) break;
      node = next;
    }
    return node;
  }
}

/**
 * The tree of all stacks; or of a function's callees (direction 1) or callers (-1), in which a
 * recursion counts once.
 * @param {Stacks} stacks @param {1 | -1} direction @param {Func} [func]
 */
export function callTree(stacks, direction, func) {
  const origins = new Int32Array(stacks.values.length);
  const root = new CallNode({ stacks, origins, direction }, func ?? EVERYTHING);
  for (let row = 0; row < origins.length; row++) {
    const [first, end] = [stacks.bounds[row], stacks.bounds[row + 1]];
    if (!func) {
      origins[row] = direction > 0 ? first - 1 : end;
      root.include(row);
      continue;
    }
    let cell = first;
    while (cell < end && stacks.functionAt(cell) !== func) cell++;
    origins[row] = cell;
    if (cell < end) root.include(row);
  }
  return root;
}
