/** The daemon's status, as /v1/status gives it. */

import { byId, element, facts } from "./dom.js";
import { amount, percent } from "./text.js";

/**
 * @typedef {object} Status The parts that decide the verdict; all the rest is only listed.
 * @property {boolean} healthy
 * @property {{taken: number, lost: Record<string, number>}} samples
 * @property {{name: string, last_error: string | null}[]} backends
 */

const TOLERABLE_LOSS = 0.01;

/** @param {unknown} value @param {string} path @returns {string[][]} */
function flattened(value, path) {
  if (value && typeof value === "object")
    return Object.entries(value).flatMap(([key, inner]) =>
      flattened(inner, path ? `${path}.${key}` : key),
    );
  if (typeof value !== "number") return value === null || value === "" ? [] : [[path, `${value}`]];
  if (path.endsWith("bytes")) return [[path, amount(value, "bytes")]];
  if (path.endsWith("_time")) return value ? [[path, new Date(value * 1000).toLocaleString()]] : [];
  // A reason that never occurred is only noise.
  if (!value && /^(lost|incomplete)\./.test(path)) return [];
  return [[path, value.toLocaleString()]];
}

/** @param {Status} status */
export function showHealth(status) {
  const { taken, lost } = status.samples;
  const losses = Object.values(lost).reduce((sum, count) => sum + count, 0);
  const troubles = status.backends.flatMap(({ name, last_error }) =>
    last_error ? [`${name} fails`] : [],
  );
  if (!status.healthy) troubles.unshift("Unhealthy");
  if (losses > TOLERABLE_LOSS * taken) troubles.push(`${percent(losses, taken)} of samples lost`);
  byId("health-button").textContent = troubles.join(", ") || "Healthy";
  byId("health-button").className = troubles.length ? "warning" : "well";

  const entries = Object.entries(status);
  const general = entries.filter(([, value]) => typeof value !== "object");
  const sections = [/** @type {const} */ (["daemon", Object.fromEntries(general)]), ...entries]
    .filter(([, value]) => typeof value === "object")
    .map(([name, value]) => ({ name, rows: flattened(value, "") }))
    .filter(({ rows }) => rows.length)
    .map(({ name, rows }) => element("section", {}, element("h3", {}, name), facts(rows)));
  byId("health-facts").replaceChildren(...sections);
}
