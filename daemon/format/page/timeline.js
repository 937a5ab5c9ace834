/** Usage by service over time, on which ranges are dragged. */

import { mutedColour, seriesColour, themeColour } from "./colours.js";
import { blankCanvas, byId, element, facts, hideTooltip, showTooltip, swatch } from "./dom.js";
import { addFilter, setState, stateOf } from "./state.js";
import { amount, period } from "./text.js";

/**
 * @typedef {object} History The answer of /v1/timeline.
 * @property {number} since
 * @property {number} until
 * @property {number} step
 * @property {string} event
 * @property {import("./text.js").Unit} unit
 * @property {string[]} events
 * @property {{name: string, values: number[]}[]} series
 * @property {number[]} lost
 * @typedef {[number, number]} Span Unix seconds
 */

const PLOT_HEIGHT = 84;
const AXIS_HEIGHT = 18;
const TICK_SECONDS = [5, 15, 30, 60, 120, 300, 900, 1800, 3600, 10800, 21600, 86400, 604800];
const SHORTEST_DRAG = 4;

/** @param {string} key of the state @returns {Span | undefined} */
export function spanOf(key) {
  const match = /^(\d{1,11})-(\d{1,11})$/.exec(stateOf(key));
  return match ? [Number(match[1]), Number(match[2])] : undefined;
}

export class Timeline {
  /** @type {History | undefined} */ #history;
  /** @type {{key: string, from: number, to: number} | undefined} in pixels */ #drag;
  /** @type {string[]} A service keeps its colour when its rank changes. */ #seen = [];
  #pane = byId("timeline");
  #canvas = element("canvas", {});

  constructor() {
    this.#pane.append(this.#canvas);
    new ResizeObserver(() => this.draw()).observe(this.#pane);
    this.#canvas.onpointerdown = ({ button, offsetX, shiftKey, pointerId }) => {
      if (button || !this.#history) return;
      this.#canvas.setPointerCapture(pointerId);
      this.#drag = { key: shiftKey ? "base" : "range", from: offsetX, to: offsetX };
    };
    this.#canvas.onpointermove = (event) => {
      if (!this.#drag) return this.#describe(event);
      hideTooltip();
      this.#drag.to = Math.min(Math.max(event.offsetX, 0), this.#pane.clientWidth);
      this.draw();
    };
    this.#canvas.onpointerup = () => this.#endDrag();
    this.#canvas.onpointerleave = hideTooltip;
  }

  /** @param {History} history */
  show(history) {
    this.#history = history;
    this.repaint();
  }

  repaint() {
    const entries = this.#history?.series.map(({ name }, index) => {
      const onclick = () => addFilter(`service.name=${name}`);
      const properties = { onclick, disabled: !name, title: "Only this service" };
      return element("button", properties, swatch(this.#colour(index)), name || "others");
    });
    byId("services").replaceChildren(...(entries ?? []));
    this.draw();
  }

  /** @param {number} index */
  #colour(index) {
    const name = this.#history?.series[index].name;
    if (!name) return mutedColour();
    if (!this.#seen.includes(name)) this.#seen.push(name);
    return seriesColour(this.#seen.indexOf(name));
  }

  /** @param {History} history @param {number} x */
  #timeAt({ since, until }, x) {
    return since + ((until - since) * x) / this.#pane.clientWidth;
  }

  /** @param {History} history @param {number} time */
  #placeOf({ since, until }, time) {
    return ((time - since) / (until - since)) * this.#pane.clientWidth;
  }

  /** A click takes the one bar below it. */
  #endDrag() {
    const [drag, history] = [this.#drag, this.#history];
    this.#drag = undefined;
    if (!drag || !history) return;
    let since = this.#timeAt(history, Math.min(drag.from, drag.to));
    let until = this.#timeAt(history, Math.max(drag.from, drag.to));
    if (Math.abs(drag.to - drag.from) < SHORTEST_DRAG) {
      since -= (since - history.since) % history.step;
      until = since + history.step;
    }
    setState({ [drag.key]: `${Math.floor(since)}-${Math.ceil(until)}` });
    this.draw();
  }

  /** A bar's value as a rate, where that is what people think in.
   * @param {History} history @param {number} value */
  #level({ event, unit, step }, value) {
    if (unit !== "nanoseconds") return amount(value, unit);
    return `${amount(value / step / 1e9, "count")} ${event === "cpu" ? "cores" : "threads"}`;
  }

  /** @param {PointerEvent} event */
  #describe(event) {
    const history = this.#history;
    if (!history) return;
    const bar = Math.floor((this.#timeAt(history, event.offsetX) - history.since) / history.step);
    const start = history.since + bar * history.step;
    const rows = history.series.flatMap(({ name, values }, index) => {
      const label = element("span", {}, swatch(this.#colour(index)), name || "others");
      return values[bar] ? [[label, this.#level(history, values[bar])]] : [];
    });
    const lost = history.lost[bar] ? [["lost samples", String(history.lost[bar])]] : [];
    const title = element("b", {}, period(start, start + history.step));
    showTooltip(event, [title, facts([...rows, ...lost])]);
  }

  draw() {
    const history = this.#history;
    const context = blankCanvas(this.#canvas, this.#pane.clientWidth, PLOT_HEIGHT + AXIS_HEIGHT);
    if (!history || history.until <= history.since) return;
    this.#drawAxis(context, history);
    this.#drawBars(context, history);
    for (const key of ["base", "range"]) {
      const dragged = this.#drag?.key === key && [this.#drag.from, this.#drag.to];
      const edges = dragged || spanOf(key)?.map((time) => this.#placeOf(history, time));
      if (!edges) continue;
      context.fillStyle = context.strokeStyle = themeColour(key === "base" ? "faint" : "accent");
      context.globalAlpha = 0.2;
      context.fillRect(edges[0], 0, edges[1] - edges[0], PLOT_HEIGHT);
      context.globalAlpha = 1;
      context.strokeRect(edges[0], 0.5, edges[1] - edges[0], PLOT_HEIGHT);
      if (key === "base") context.fillText("baseline", Math.min(...edges) + 4, 24);
    }
  }

  /** @param {CanvasRenderingContext2D} context @param {History} history */
  #drawBars(context, history) {
    const { series, lost, since, step } = history;
    const totals = lost.map((_, bar) => series.reduce((sum, { values }) => sum + values[bar], 0));
    const peak = Math.max(...totals, 0);
    const width = this.#placeOf(history, since + step);
    lost.forEach((count, bar) => {
      let top = PLOT_HEIGHT;
      series.forEach(({ values }, index) => {
        const height = peak && ((PLOT_HEIGHT - 16) * values[bar]) / peak;
        context.fillStyle = this.#colour(index);
        context.fillRect(bar * width, (top -= height), width - (width > 4 ? 1 : 0), height);
      });
      context.fillStyle = themeColour("warning");
      if (count) context.fillRect(bar * width, PLOT_HEIGHT, width, 3);
    });
    context.fillStyle = themeColour("faint");
    context.fillText(peak ? `peak ${this.#level(history, peak)}` : "nothing stored", 4, 8);
  }

  /** @param {CanvasRenderingContext2D} context @param {History} history */
  #drawAxis(context, history) {
    const tick = TICK_SECONDS.find((size) => this.#placeOf(history, history.since + size) > 100);
    if (!tick) return;
    const zone = new Date(history.since * 1000).getTimezoneOffset() * 60;
    const style = new Intl.DateTimeFormat(
      undefined,
      tick < 86400 ? { timeStyle: tick < 60 ? "medium" : "short" } : { dateStyle: "short" },
    );
    const first = Math.ceil((history.since - zone) / tick) * tick + zone;
    for (let time = first; time < history.until; time += tick) {
      const x = Math.round(this.#placeOf(history, time));
      context.fillStyle = themeColour("line");
      context.fillRect(x, 16, 1, PLOT_HEIGHT);
      context.fillStyle = themeColour("faint");
      context.fillText(style.format(time * 1000), x + 4, PLOT_HEIGHT + 11);
    }
    context.fillStyle = themeColour("line");
    context.fillRect(0, PLOT_HEIGHT, this.#pane.clientWidth, 1);
  }
}
