/** The daemon's page: fetches what the state asks for from the store. */

import { byId, chip, element, field } from "./dom.js";
import { showHealth } from "./health.js";
import { filters, setState, stateOf, watchState } from "./state.js";
import { period, printable } from "./text.js";
import { Timeline, spanOf } from "./timeline.js";

/** @typedef {import("./timeline.js").Span} Span */

const REFRESH_MS = 10000;
const DEFAULT_WINDOW = "15m";
const TIMELINE_BARS = 240;
/** @type {Record<string, string>} */
const ENDINGS = { pprof: "pb.gz", folded: "folded", html: "html", otlp: "otlp" };

/** @param {string} route @param {string[][]} query @param {AbortSignal} [signal] */
async function request(route, query, signal) {
  const token = new URLSearchParams(location.search).get("token");
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`v1/${route}?${new URLSearchParams(query)}`, { headers, signal });
  if (!response.ok) throw new Error((await response.text()) || response.statusText);
  return response;
}

/** The query for a span, or else for the timeline's whole window. @param {Span} [span] */
function queryFor(span = spanOf("window")) {
  const query = span
    ? [["since", `@${span[0]}`], ["until", `@${span[1]}`]]
    : [["since", stateOf("window") || DEFAULT_WINDOW]];
  if (stateOf("event")) query.push(["event", stateOf("event")]);
  return [...query, ...filters().map((filter) => ["where", filter])];
}

/** @type {Map<string, string>} */
const failures = new Map();

/**
 * A job of which only the newest run counts, and whose failure is shown until it succeeds.
 * @param {string} name @param {(signal: AbortSignal) => Promise<void>} run
 */
function job(name, run) {
  let controller = new AbortController();
  return async () => {
    controller.abort();
    const { signal } = (controller = new AbortController());
    try {
      await run(signal);
      failures.delete(name);
    } catch (error) {
      if (signal.aborted) return;
      const unreachable = error instanceof TypeError && "the daemon does not answer";
      failures.set(name, `Cannot load ${name}: ${unreachable || Object(error).message}`);
    }
    byId("failure").textContent = printable([...failures.values()].join(" · "));
  };
}

/** @param {number} time Unix seconds, as a datetime-local field wants it */
function localTime(time) {
  const zone = new Date(time * 1000).getTimezoneOffset() * 60;
  return new Date((time - zone) * 1000).toISOString().slice(0, 19);
}

function showRanges() {
  const [range, base] = [spanOf("range"), spanOf("base")];
  const chips = [];
  if (range) chips.push(chip("selection", "Show the whole window", () => setState({ range: "" })));
  if (base)
    chips.push(chip(`baseline ${period(...base)}`, "Stop comparing", () => setState({ base: "" })));
  byId("ranges").replaceChildren(...chips);
  field("compare").disabled = field("narrow").disabled = !range;
  field("window").value = spanOf("window") ? "" : stateOf("window") || DEFAULT_WINDOW;
}

function listenToControls() {
  field("window").onchange = () => setState({ window: field("window").value, range: "" });
  byId("narrow").onclick = () => setState({ window: stateOf("range"), range: "" });
  byId("compare").onclick = () => setState({ base: stateOf("range"), range: "" });
  field("since").onchange = field("until").onchange = () => {
    const [since, until] = ["since", "until"].map((id) => Date.parse(field(id).value) / 1000);
    if (since > 0 && since < until) setState({ range: `${since}-${until}` });
  };
  byId("health-button").onclick = () =>
    /** @type {HTMLDialogElement} */ (byId("health")).showModal();
  field("download").onchange = job("the download", async (signal) => {
    const format = field("download").value;
    field("download").value = "";
    const query = [...queryFor(spanOf("range")), ["format", format]];
    const href = URL.createObjectURL(await (await request("profile", query, signal)).blob());
    element("a", { href, download: `hostprof.${ENDINGS[format]}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), REFRESH_MS);
  });
}

/** @param {import("./viewer.js").Viewer} viewer @param {AbortSignal} signal */
async function loadProfile(viewer, signal) {
  /** @param {Span} [span] @returns {Promise<import("./stacks.js").Profile>} */
  const fetchSpan = async (span) =>
    (await request("profile", [...queryFor(span), ["format", "json"]], signal)).json();
  const [range, baseRange] = [spanOf("range"), spanOf("base")];
  byId("work").ariaBusy = "true";
  try {
    const profile = await fetchSpan(range);
    const base = baseRange && (await fetchSpan(baseRange));
    const event = stateOf("event") || profile.events[0]?.name || "cpu";
    // Ranges of different lengths are compared by rate; what is merely held has no rate.
    const held = profile.events.find(({ name }) => name === event)?.live;
    const baseScale = (!held && base?.duration && profile.duration / base.duration) || 1;
    viewer.load(profile, { event, wanted: [], base, baseScale });
    const shown = range ?? (profile.start && [profile.start, profile.start + profile.duration]);
    if (shown) [field("since").value, field("until").value] = shown.map(localTime);
  } finally {
    if (!signal.aborted) byId("work").ariaBusy = "false";
  }
}

/** @param {import("./viewer.js").Viewer} viewer */
export function startLivePage(viewer) {
  const timeline = new Timeline();
  const refreshProfile = job("the profile", (signal) => loadProfile(viewer, signal));
  const refreshTimeline = job("the timeline", async (signal) => {
    const query = [...queryFor(), ["buckets", String(TIMELINE_BARS)]];
    /** @type {import("./timeline.js").History} */
    const history = await (await request("timeline", query, signal)).json();
    timeline.show(history);
    viewer.offerEvents(history.events, history.event);
  });
  const refreshHealth = job("the status", async (signal) =>
    showHealth(await (await request("status", [], signal)).json()),
  );
  // The graph holds still while it is being read; only an empty one is tried again.
  const tick = async () => {
    if (!document.hidden) {
      await refreshHealth();
      if (!spanOf("window")) await refreshTimeline();
      if (!byId("empty").hidden && !spanOf("range")) await refreshProfile();
    }
    setTimeout(tick, REFRESH_MS);
  };

  document.body.classList.add("live");
  listenToControls();
  byId("refresh").onclick = () => [refreshTimeline(), refreshProfile(), refreshHealth()];
  watchState(["window", "event", "where"], refreshTimeline);
  watchState(["window", "event", "where", "range", "base"], refreshProfile);
  watchState(["window", "range", "base"], () => [showRanges(), timeline.draw()]);
  refreshHealth();
  setTimeout(tick, REFRESH_MS);
  return timeline;
}
