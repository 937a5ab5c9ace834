/** Shows a profile, or two compared, as the state asks: graphs, table, filters and summary. */

import { KINDS, changeColour, kindColour } from "./colours.js";
import { byId, chip, element, facts, field, swatch } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { Stacks } from "./stacks.js";
import { addFilter, filters, setState, stateOf, watchState } from "./state.js";
import { showTable } from "./table.js";
import { amount, change, matcher, percent, period, printable } from "./text.js";
import { callTree } from "./tree.js";

/**
 * @typedef {import("./stacks.js").Profile} Profile
 * @typedef {import("./tree.js").CallNode} CallNode
 */

const VALUES_PER_LABEL = 50;
const PLACES_IN_TOOLTIP = 4;

export class Viewer {
  #stacks = new Stacks();
  /** @type {import("./stacks.js").Usage[]} */ #usage = [];
  /** @type {import("./text.js").Unit} */ #unit = "count";
  /** @type {import("./flame.js").Look} */ #look = { comparing: false, matches: undefined };
  /** @type {CallNode | undefined} */ #tree;
  /** @type {CallNode | undefined} */ #callersTree;
  #graph = this.#newGraph("graph", "zoom");
  #callersGraph = this.#newGraph("callers", "callers");

  constructor() {
    watchState(["view", "function"], () => this.#plantTrees());
    watchState(["search"], () => this.#search());
    watchState(["view", "function", "search", "zoom", "callers"], () => this.#showGraphs());
    watchState(["view", "function", "search", "sort"], () => this.#showTable());
    field("search").oninput = () => setState({ search: field("search").value }, true);
    field("filter").onchange = () => addFilter(field("filter").value);
    field("event").onchange = () => setState({ event: field("event").value, zoom: "" });
    byId("reset").onclick = () => setState({ zoom: "", callers: "" });
    for (const view of ["flame", "inverted", "calls"])
      byId(`view-${view}`).onclick = () => setState({ view, zoom: "", callers: "" });
  }

  /** @param {string} id @param {string} key of its zoom in the state */
  #newGraph(id, key) {
    return new FlameGraph(byId(id), {
      zoom: (node) => setState({ [key]: node.path }),
      inspect: ({ func }) => {
        if (func.index < 0) return;
        setState({ view: "calls", function: func.hash.toString(36), zoom: "", callers: "" });
      },
      announce: (node) => this.#announce(node),
      describe: (node) => this.#describe(node),
    });
  }

  /** @param {string[]} names @param {string} chosen */
  offerEvents(names, chosen) {
    const options = [...new Set([...names, chosen])].map((value) =>
      element("option", { value, selected: value === chosen }, value),
    );
    byId("event").replaceChildren(...options);
  }

  /**
   * @param {Profile} profile
   * @param {{event: string, wanted: string[], base?: Profile, baseScale?: number}} choice
   */
  load(profile, { event, wanted, base, baseScale = 1 }) {
    this.#stacks = new Stacks();
    this.#stacks.add(profile, event, wanted, 1);
    if (base) this.#stacks.add(base, event, wanted, -baseScale);
    this.#usage = this.#stacks.usage();
    this.#unit = profile.events.find(({ name }) => name === event)?.unit ?? "count";
    this.#look.comparing = Boolean(base) || this.#stacks.baseTotal > 0;
    byId("empty").hidden = this.#stacks.values.length > 0;
    this.#summarise(profile);
    this.#offerFilters();
    this.#plantTrees();
    this.#search();
    this.repaint();
  }

  repaint() {
    this.#showGraphs();
    this.#showTable();
    this.#showLegend();
  }

  /** @param {Profile} profile */
  #summarise({ start, duration, taken, lost, thinned }) {
    const { total, baseTotal, samples, incomplete } = this.#stacks;
    const parts = [element("b", {}, amount(total, this.#unit))];
    const say = (/** @type {string} */ text) => parts.push(element("span", {}, text));
    if (this.#look.comparing)
      say(`${change(total - baseTotal, this.#unit)} against ${amount(baseTotal, this.#unit)}`);
    say(`${samples.toLocaleString()} samples`);
    if (thinned) say("thinned out: small shares are estimates");
    if (start) say(period(start, start + duration));
    const cut = [...incomplete.values()].reduce((sum, value) => sum + value, 0);
    if (cut) {
      const reasons = [...incomplete].map(([name, value]) => `${name} ${percent(value, total)}`);
      const onclick = () => setState({ search: "[incomplete:" });
      const properties = { className: "warning", title: reasons.join("\n"), onclick };
      parts.push(element("button", properties, `${percent(cut, total)} incomplete`));
    }
    if (lost) {
      const text = `${lost.toLocaleString()} lost (${percent(lost, Math.max(taken, lost))})`;
      const title = "Samples that were taken in this time and not stored";
      parts.push(element("span", { className: "warning", title }, text));
    }
    byId("summary").replaceChildren(...parts);
  }

  #offerFilters() {
    const { labelTotals, total, baseTotal } = this.#stacks;
    /** @type {Map<string, HTMLOptGroupElement>} */
    const groups = new Map();
    for (const [pair, weight] of [...labelTotals].sort((a, b) => b[1] - a[1])) {
      const [key] = pair.split("=");
      const group = groups.get(key) ?? element("optgroup", { label: printable(key) });
      const text = `${pair.slice(key.length + 1)} (${percent(weight, total + baseTotal)})`;
      groups.set(key, group);
      if (group.children.length < VALUES_PER_LABEL)
        group.append(element("option", { value: pair }, text));
    }
    byId("filter").replaceChildren(
      element("option", { value: "", hidden: true }, "Filter by label"),
      ...[...groups.values()].sort((a, b) => a.label.localeCompare(b.label)),
    );
  }

  #showLegend() {
    const kinds = new Set(this.#usage.map(({ func }) => func.kind));
    const entries = this.#look.comparing
      ? [[changeColour(1, 0), "more"], [changeColour(1, 1), "same"], [changeColour(0, 1), "less"]]
      : Object.keys(KINDS)
          .filter((kind) => kinds.has(kind))
          .map((kind) => [kindColour(kind), KINDS[kind].label]);
    byId("legend").replaceChildren(
      ...entries.map(([colour, label]) => element("span", {}, swatch(colour), label)),
    );
  }

  /** The function that the state names, or else the hottest. */
  #inspected() {
    const hash = parseInt(stateOf("function"), 36);
    const named = this.#usage.find(({ func }) => func.hash === hash);
    if (named || !this.#usage.length) return named?.func;
    return this.#usage.reduce((hottest, row) => (row.self > hottest.self ? row : hottest)).func;
  }

  #plantTrees() {
    const view = stateOf("view") || "flame";
    const func = view === "calls" ? this.#inspected() : undefined;
    this.#tree = callTree(this.#stacks, view === "inverted" ? -1 : 1, func);
    this.#callersTree = func && callTree(this.#stacks, -1, func);
    for (const name of ["flame", "inverted", "calls"])
      byId(`view-${name}`).ariaPressed = String(name === view);
    byId("graphs").classList.toggle("calls", Boolean(func));
    byId("callers-title").textContent = func ? `Callers of ${func.name}` : "";
    byId("callees-title").textContent = func ? `Callees of ${func.name}` : "";
  }

  #search() {
    const search = stateOf("search");
    const test = matcher(search);
    const matches = search ? this.#stacks.functions.map(({ name }) => test(name)) : undefined;
    this.#look.matches = matches;
    field("search").value = search;
    byId("matched").textContent = matches
      ? `${percent(this.#stacks.weightThrough(matches), this.#stacks.total)} matched`
      : "";
  }

  #showGraphs() {
    if (!this.#tree) return;
    const zoomed = this.#tree.find(stateOf("zoom"));
    const callers = this.#callersTree?.find(stateOf("callers"));
    if (callers) this.#callersGraph.show(callers, this.#look);
    this.#graph.show(zoomed, this.#look);
    field("reset").disabled = !zoomed.depth && !callers?.depth;
    this.#announce(zoomed);
  }

  #showTable() {
    const { matches, comparing } = this.#look;
    const usage = this.#usage.filter(({ func }) => !matches || matches[func.index]);
    showTable(usage, { total: this.#stacks.total, unit: this.#unit, comparing });
  }

  /** @param {number} value */
  #share(value, whole = this.#stacks.total) {
    return `${amount(value, this.#unit)} (${percent(value, whole)})`;
  }

  /** @param {CallNode} node */
  #announce(node) {
    const place = node.func.index < 0 ? undefined : node.breakdown().places[0]?.[0];
    byId("current").replaceChildren(
      element("b", {}, node.func.name),
      element("span", {}, this.#share(node.value)),
      element("span", {}, place ?? ""),
    );
  }

  /** @param {CallNode} node */
  #describe(node) {
    const { self, places } = node.breakdown();
    const rows = [["Total", this.#share(node.value)], ["Self", this.#share(self)]];
    if (this.#look.comparing)
      rows.push(
        ["Baseline", this.#share(node.base, this.#stacks.baseTotal)],
        ["Change", change(node.value - node.base, this.#unit)],
      );
    const directory = /^.*\//s.exec(places[0]?.[0] ?? "")?.[0] ?? "";
    for (const [place, value] of places.slice(0, PLACES_IN_TOOLTIP))
      rows.push([
        places.length > 1 ? percent(value, node.weight) : "At",
        place.startsWith(directory) ? place.slice(directory.length) : place,
      ]);
    if (directory) rows.push(["In", directory]);
    const kind = element("small", {}, node.func.index < 0 ? "" : KINDS[node.func.kind].label);
    return [element("b", {}, node.func.name), kind, facts(rows)];
  }
}

export function showFilters() {
  const chips = filters().map((filter) =>
    chip(filter, "Remove this filter", () =>
      setState({ where: filters().filter((other) => other !== filter) }),
    ),
  );
  byId("filters").replaceChildren(...chips);
}
