/** Elements are built from text nodes only, so that no name can become markup. */

import { printable } from "./text.js";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.map((child) => (typeof child === "string" ? printable(child) : child)));
  return node;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function field(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/** @param {string} colour */
export function swatch(colour) {
  const node = element("i", { className: "swatch" });
  node.style.background = colour;
  return node;
}

/** @param {string} label @param {string} title @param {() => void} remove */
export function chip(label, title, remove) {
  return element("button", { className: "chip", title, onclick: remove }, label);
}

/** A table of names and values. @param {(Node | string)[][]} rows */
export function facts(rows) {
  const lines = rows.map((row) => element("tr", {}, ...row.map((cell) => element("td", {}, cell))));
  return element("table", { className: "facts" }, ...lines);
}

/** @param {MouseEvent} event @param {Node[]} content */
export function showTooltip(event, content) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...content);
  tooltip.hidden = false;
  const left = Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 8);
  const below = event.clientY + 18;
  const fits = below + tooltip.offsetHeight < innerHeight;
  tooltip.style.left = `${Math.max(left, 0)}px`;
  tooltip.style.top = `${fits ? below : event.clientY - tooltip.offsetHeight - 10}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

/** Clears a canvas at this size, in the screen's own resolution.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height */
export function blankCanvas(canvas, width, height) {
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  context.textBaseline = "middle";
  return context;
}
