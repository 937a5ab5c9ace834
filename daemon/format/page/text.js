/** Numbers and names, as people read them. */

/** @typedef {"nanoseconds" | "bytes" | "count"} Unit */

/** @type {Record<Unit, [number, string][]>} */
const SCALES = {
  nanoseconds: [[3600e9, " h"], [60e9, " min"], [1e9, " s"], [1e6, " ms"], [1e3, " µs"], [1, " ns"]],
  bytes: [[2 ** 40, " TiB"], [2 ** 30, " GiB"], [2 ** 20, " MiB"], [2 ** 10, " KiB"], [1, " B"]],
  count: [[1e9, " G"], [1e6, " M"], [1e3, " k"], [1, ""]],
};

/** @param {number} value @param {Unit} unit */
export function amount(value, unit) {
  const scale = SCALES[unit].find(([size]) => Math.abs(value) >= size);
  if (!scale) return String(Number(value.toPrecision(2)));
  const scaled = value / scale[0];
  return (Math.abs(scaled) >= 100 ? Math.round(scaled) : Number(scaled.toPrecision(3))) + scale[1];
}

/** @param {number} value @param {Unit} unit */
export function change(value, unit) {
  return (value > 0 ? "+" : value < 0 ? "−" : "") + amount(Math.abs(value), unit);
}

/** @param {number} part @param {number} whole */
export function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  return share > 0 && share < 0.05 ? "<0.1%" : `${share.toFixed(1)}%`;
}

/** Hides the control and direction characters of a workload's text. @param {string} text */
export function printable(text) {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, "\ufffd");
}

/** Splits a name after each of its packages, namespaces and classes. @param {string} name */
export function nameParts(name) {
  if (name.startsWith("[") || name.includes("+0x")) return [name];
  // Templates' arguments and compilers' suffixes, such as ".cold", stay with the function.
  const end = /^.+?(?=<|\.(?:cold|isra|part|constprop|lto_priv)\b|$)/s.exec(name)?.[0].length ?? 0;
  const parts = name.slice(0, end).split(/(?<=::|[\w)][./\\])(?=[\w(])/);
  parts[parts.length - 1] += name.slice(end);
  return parts;
}

/** @param {number} since @param {number} until Unix seconds */
export function period(since, until) {
  const style = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
  return style.formatRange(new Date(since * 1000), new Date(Math.max(since, until) * 1000));
}

/** FNV-1a, which gives a name the same shade and the same place in a link everywhere.
 * @param {string} text */
export function hashOf(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x1000193);
  return hash >>> 0;
}

/** Any case; a regular expression if it is one, and the very text in any event.
 * @param {string} search @returns {(name: string) => boolean} */
export function matcher(search) {
  const literal = search.toLowerCase();
  try {
    const pattern = new RegExp(search, "i");
    return (name) => pattern.test(name) || name.toLowerCase().includes(literal);
  } catch {
    return (name) => name.toLowerCase().includes(literal);
  }
}
