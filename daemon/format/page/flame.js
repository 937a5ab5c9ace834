/** Draws one call tree on a canvas, and lets the pointer and the keyboard move in it. */

import { changeColour, kindColour, mutedColour, themeColour } from "./colours.js";
import { blankCanvas, element, hideTooltip, showTooltip } from "./dom.js";
import { nameParts } from "./text.js";

/**
 * @typedef {import("./tree.js").CallNode} CallNode
 * @typedef {{node: CallNode, left: number, width: number, sliver?: number[]}} Box
 * @typedef {object} Look
 * @property {boolean} comparing
 * @property {boolean[] | undefined} matches by function, during a search
 * @typedef {object} Owner
 * @property {(node: CallNode) => void} zoom
 * @property {(node: CallNode) => void} inspect shows its callers and callees
 * @property {(node: CallNode) => void} announce
 * @property {(node: CallNode) => Node[]} describe
 */

const ROW_HEIGHT = 20;
const ROWS_ABOVE_ZOOM = 3;
const NARROWEST_BOX = 1.5;
const NARROWEST_LABEL = 30;

export class FlameGraph {
  /** @type {Box[][]} by depth */ #rows = [];
  /** @type {CallNode | undefined} */ #zoomed;
  /** @type {CallNode | undefined} The keyboard's place. */ #cursor;
  /** @type {Look} */ #look = { comparing: false, matches: undefined };
  #canvas = element("canvas", {});
  #spacer = element("div", {}, this.#canvas);

  /** @param {HTMLElement} pane @param {Owner} owner */
  constructor(pane, owner) {
    this.pane = pane;
    this.owner = owner;
    pane.append(this.#spacer);
    pane.onscroll = () => this.draw();
    pane.onkeydown = (event) => this.#press(event);
    pane.onfocus = pane.onblur = () => this.draw();
    pane.onmouseleave = hideTooltip;
    new ResizeObserver(() => this.#layOut()).observe(pane);
    this.#listenToPointer();
  }

  #listenToPointer() {
    /** @type {CallNode | undefined} */ let described;
    /** @type {Node[]} */ let description = [];
    this.#canvas.onmousemove = (event) => {
      const node = this.#nodeAt(event);
      this.#canvas.style.cursor = node ? "pointer" : "";
      if (!node) return hideTooltip();
      if (node !== described) description = this.owner.describe((described = node));
      showTooltip(event, description);
    };
    this.#canvas.onclick = this.#canvas.oncontextmenu = (event) => {
      const node = this.#nodeAt(event);
      if (!node) return;
      event.preventDefault();
      hideTooltip();
      this.#moveTo(node);
      if (event.type === "click" && !event.altKey) this.owner.zoom(node);
      else this.owner.inspect(node);
    };
  }

  /** @param {CallNode} zoomed @param {Look} look */
  show(zoomed, look) {
    if (this.#cursor?.reading !== zoomed.reading) this.pane.scrollTop = 0;
    const moved = zoomed !== this.#zoomed;
    if (moved) this.#cursor = zoomed;
    this.#zoomed = zoomed;
    this.#look = look;
    this.#layOut();
    // What lies below the frame is what the zoom is for, so it gets at least half of the pane.
    const top = zoomed.depth * ROW_HEIGHT - this.pane.scrollTop;
    if (moved && (top < 0 || top > this.pane.clientHeight / 2))
      this.pane.scrollTop = (zoomed.depth - ROWS_ABOVE_ZOOM) * ROW_HEIGHT;
  }

  #layOut() {
    const width = this.pane.clientWidth;
    if (!this.#zoomed || !width) return;
    const scale = width / this.#zoomed.weight;
    this.#rows = this.#zoomed.lineage.map((node) => [{ node, left: 0, width }]);
    for (let above = this.#rows[this.#zoomed.depth]; ; ) {
      /** @type {Box[]} */
      const row = [];
      for (const box of above) {
        let left = box.left;
        for (const node of box.node.children) {
          if (node.weight * scale < NARROWEST_BOX) break;
          row.push({ node, left, width: node.weight * scale });
          left += node.weight * scale;
        }
        // One box stands for all the children that are too narrow to draw.
        const rest = box.node.children.reduce((sum, node) => sum + node.weight, 0) * scale;
        if (box.left + rest - left >= NARROWEST_BOX) box.sliver = [left, box.left + rest];
      }
      if (!row.length) break;
      this.#rows.push((above = row));
    }
    this.#spacer.style.height = `${(this.#rows.length + 1) * ROW_HEIGHT}px`;
    this.draw();
  }

  /** @param {CallNode} node */
  #colour({ func, value, base }) {
    const { matches, comparing } = this.#look;
    if (matches && !matches[func.index]) return mutedColour();
    return comparing ? changeColour(value, base) : kindColour(func.kind, func.hash);
  }

  draw() {
    const { clientWidth, clientHeight, scrollTop } = this.pane;
    if (!this.#zoomed?.weight || !clientWidth) return void blankCanvas(this.#canvas, 0, 0);
    const height = Math.min(clientHeight, (this.#rows.length + 1) * ROW_HEIGHT);
    const context = blankCanvas(this.#canvas, clientWidth, height);
    const ink = themeColour("text");
    const first = Math.max(Math.floor(scrollTop / ROW_HEIGHT) - 1, 0);
    const keyboard = this.pane.matches(":focus-visible");

    for (const row of this.#rows.slice(first, first + Math.ceil(height / ROW_HEIGHT) + 2))
      for (const box of row) {
        const { node, left, width, sliver } = box;
        const top = node.depth * ROW_HEIGHT - scrollTop;
        if (sliver) {
          context.globalAlpha = 1;
          context.fillStyle = mutedColour();
          context.fillRect(sliver[0], top + ROW_HEIGHT, sliver[1] - sliver[0], ROW_HEIGHT - 1);
        }
        context.globalAlpha = node.depth < this.#zoomed.depth ? 0.5 : 1;
        context.fillStyle = this.#colour(node);
        context.fillRect(left, top, width - Math.min(1, width / 4), ROW_HEIGHT - 1);
        context.fillStyle = context.strokeStyle = ink;
        if (width >= NARROWEST_LABEL)
          context.fillText(fitted(context, node.func.name, width - 9), left + 4, top + 10);
        if (keyboard && node === this.#cursor) {
          context.lineWidth = 2;
          context.strokeRect(left + 1, top + 1, width - 3, ROW_HEIGHT - 3);
        }
      }
  }

  /** @param {MouseEvent} event */
  #nodeAt({ offsetX, offsetY }) {
    const row = this.#rows[Math.floor((offsetY + this.pane.scrollTop) / ROW_HEIGHT)];
    return row?.find(({ left, width }) => offsetX >= left && offsetX < left + width)?.node;
  }

  /** @param {CallNode | undefined} node */
  #moveTo(node) {
    if (!node) return;
    const top = node.depth * ROW_HEIGHT;
    const lowest = top + ROW_HEIGHT - this.pane.clientHeight;
    this.#cursor = node;
    this.pane.scrollTop = Math.min(Math.max(this.pane.scrollTop, lowest), top);
    this.owner.announce(node);
    this.draw();
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const cursor = this.#cursor;
    if (!cursor || event.ctrlKey || event.metaKey || event.altKey) return;
    const row = this.#rows[cursor.depth] ?? [];
    const place = row.findIndex(({ node }) => node === cursor);
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowUp: () => this.#moveTo(cursor.parent),
      ArrowDown: () =>
        this.#moveTo(this.#rows[cursor.depth + 1]?.find((box) => box.node.parent === cursor)?.node),
      ArrowLeft: () => this.#moveTo(row[place - 1]?.node),
      ArrowRight: () => this.#moveTo(row[place + 1]?.node),
      Enter: () => this.owner.zoom(cursor),
      Backspace: () => this.owner.zoom(this.#zoomed?.parent ?? cursor.lineage[0]),
      c: () => this.owner.inspect(cursor),
    };
    if (!Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  }
}

/** A name, cut to a width. A qualified one loses its beginning, which says the least.
 * @param {CanvasRenderingContext2D} context @param {string} name @param {number} width */
function fitted(context, name, width) {
  const fits = (/** @type {string} */ text) => context.measureText(text).width <= width;
  if (fits(name)) return name;
  const parts = nameParts(name);
  while (parts.length > 1 && !fits(`…${parts.join("")}`)) parts.shift();
  const rest = parts.join("");
  if (fits(`…${rest}`)) return `…${rest}`;
  if (fits(rest)) return rest;
  let length = Math.floor((rest.length * width) / context.measureText(rest).width);
  while (length > 0 && !fits(`${rest.slice(0, length)}…`)) length--;
  return length > 1 ? `${rest.slice(0, length)}…` : "";
}
