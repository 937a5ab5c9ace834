/** The table of functions. */

import { kindColour } from "./colours.js";
import { byId, element, swatch } from "./dom.js";
import { setState, stateOf } from "./state.js";
import { amount, change, nameParts, percent } from "./text.js";

/** @typedef {import("./stacks.js").Usage} Usage */

const TABLE_ROWS = 150;

/**
 * @param {Usage[]} usage
 * @param {{total: number, unit: import("./text.js").Unit, comparing: boolean}} scale
 */
export function showTable(usage, { total, unit, comparing }) {
  const sort = stateOf("sort") || "self";
  const column = sort.replace("-", "");
  const reversed = sort.startsWith("-");
  /** @param {Usage} row @param {string} which */
  const figure = (row, which) =>
    which === "total" ? row.total - row.baseTotal : row.self - row.baseSelf;
  const rows = usage.filter(({ func }) => func.kind !== "process");
  rows.sort((a, b) =>
    column === "name"
      ? Number(a.func.name > b.func.name) - Number(a.func.name < b.func.name)
      : Math.abs(figure(b, column)) - Math.abs(figure(a, column)) || b.total - a.total,
  );
  if (reversed) rows.reverse();

  /** @param {string} key @param {string} label */
  const heading = (key, label) => {
    const onclick = () => {
      setState({ sort: key === column && !reversed ? `-${key}` : key }, true);
      byId(`sort-${key}`).focus();
    };
    const order = reversed === (key === "name") ? "descending" : "ascending";
    const button = element("button", { id: `sort-${key}`, onclick }, label);
    return element("th", { ariaSort: key === column ? order : "none" }, button);
  };
  /** @param {number} value */
  const cell = (value) => {
    if (comparing)
      return element("td", { className: value > 0 ? "more" : "less" }, change(value, unit));
    const node = element("td", { title: amount(value, unit) }, percent(value, total));
    node.style.backgroundSize = `${(100 * value) / total}% 70%`;
    return node;
  };
  const inspected = stateOf("view") === "calls" ? stateOf("function") : "";
  const lines = rows.slice(0, TABLE_ROWS).map((row) => {
    const { name, kind, file, hash } = row.func;
    const key = hash.toString(36);
    const onclick = () => setState({ view: "calls", function: key, zoom: "", callers: "" });
    const parts = nameParts(name);
    const link = element(
      "button",
      { title: `${name}\n${file}`, onclick },
      element("span", { className: "qualifier" }, parts.slice(0, -1).join("")),
      element("span", {}, parts.at(-1) ?? ""),
    );
    return element(
      "tr",
      { className: key === inspected ? "chosen" : "" },
      element("td", {}, swatch(kindColour(kind)), link),
      cell(figure(row, "self")),
      cell(figure(row, "total")),
    );
  });
  const sign = comparing ? "Δ " : "";
  const headings = [["name", "Function"], ["self", `${sign}Self`], ["total", `${sign}Total`]];
  byId("table").replaceChildren(
    element("thead", {}, element("tr", {}, ...headings.map(([key, label]) => heading(key, label)))),
    element("tbody", {}, ...lines),
  );
  const more = rows.length - lines.length;
  byId("table-rest").textContent = more ? `${more.toLocaleString()} more: search to find them` : "";
}
