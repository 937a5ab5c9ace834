/** Starts the page: on the profile inside it, or else on the daemon that served it. */

import { isDark } from "./colours.js";
import { byId, field } from "./dom.js";
import { startLivePage } from "./live.js";
import { filters, setState, stateOf, watchState } from "./state.js";
import { printable } from "./text.js";
import { Viewer, showFilters } from "./viewer.js";

/** @typedef {import("./stacks.js").Profile} Profile */

/** @param {Viewer} viewer @param {{profile: Profile, base?: Profile}} embedded */
function showEmbedded(viewer, { profile, base }) {
  const events = profile.events.map(({ name }) => name);
  if (profile.title) document.title = `${printable(profile.title)} · hostprof`;
  watchState(["event", "where"], () => {
    const event = stateOf("event") || events[0] || "cpu";
    viewer.offerEvents(events, event);
    viewer.load(profile, { event, wanted: filters(), base });
  });
}

/** @param {() => void} repaint */
function followTheme(repaint) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.onchange = () => {
    const theme = stateOf("theme") || (system.matches ? "dark" : "light");
    if (theme === document.documentElement.dataset.theme) return;
    document.documentElement.dataset.theme = theme;
    repaint();
  };
  watchState(["theme"], () => system.dispatchEvent(new Event("change")));
  byId("theme").onclick = () => setState({ theme: isDark() ? "light" : "dark" }, true);
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]"))
    return;
  if (event.target === byId("search") && ["Escape", "Enter"].includes(event.key)) {
    if (event.key === "Escape") setState({ search: "" }, true);
    return byId("graph").focus();
  }
  if (event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement) return;
  /** @type {Record<string, () => void>} */
  const actions = {
    "/": () => field("search").select(),
    "?": () => byId("help-button").click(),
    Escape: () => byId("reset").click(),
    f: () => byId("view-flame").click(),
    i: () => byId("view-inverted").click(),
    t: () => byId("table-button").click(),
    d: () => byId("theme").click(),
  };
  if (!Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  actions[event.key]();
}

function startPage() {
  const viewer = new Viewer();
  const embedded = JSON.parse(byId("data").textContent ?? "null");
  const timeline = embedded ? undefined : startLivePage(viewer);

  followTheme(() => [viewer.repaint(), timeline?.repaint()]);
  watchState(["where"], showFilters);
  watchState(["table"], () => {
    byId("functions").hidden = stateOf("table") === "off";
    byId("table-button").ariaPressed = String(!byId("functions").hidden);
  });
  byId("table-button").onclick = () => setState({ table: stateOf("table") ? "" : "off" }, true);
  byId("help-button").onclick = () => /** @type {HTMLDialogElement} */ (byId("help")).showModal();
  addEventListener("keydown", shortcut);
  if (embedded) showEmbedded(viewer, embedded);
  byId("graph").focus(/** @type {FocusOptions} */ ({ focusVisible: false }));
}

startPage();
