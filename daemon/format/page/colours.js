/** What the colours mean. */

/** @type {Record<string, {label: string, hue: number, saturation: number}>} */
export const KINDS = {
  process: { label: "process", hue: 220, saturation: 12 },
  native: { label: "native", hue: 24, saturation: 85 },
  kernel: { label: "kernel", hue: 262, saturation: 55 },
  mark: { label: "incomplete", hue: 354, saturation: 85 },
  jit: { label: "JIT", hue: 80, saturation: 45 },
  go: { label: "Go", hue: 186, saturation: 58 },
  java: { label: "Java", hue: 135, saturation: 42 },
  dotnet: { label: ".NET", hue: 300, saturation: 42 },
  python: { label: "Python", hue: 210, saturation: 72 },
  javascript: { label: "JavaScript", hue: 52, saturation: 78 },
  ruby: { label: "Ruby", hue: 335, saturation: 62 },
  php: { label: "PHP", hue: 162, saturation: 45 },
};

export function isDark() {
  return document.documentElement.dataset.theme === "dark";
}

/** @param {string} name of a variable in the style sheet */
export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** @param {number} hue @param {number} saturation @param {number} strength from 0 to 1 */
function shade(hue, saturation, strength) {
  return isDark()
    ? `hsl(${hue} ${saturation * 0.7}% ${21 + 15 * strength}%)`
    : `hsl(${hue} ${saturation}% ${90 - 24 * strength}%)`;
}

/** @param {string} kind @param {number} hash tells neighbours apart */
export function kindColour(kind, hash = 0x55) {
  const { hue, saturation } = KINDS[kind];
  return shade(hue + (hash % 11) - 5, saturation, 0.3 + ((hash >>> 4) % 8) / 14);
}

/** Red for more, blue for less. @param {number} value @param {number} base */
export function changeColour(value, base) {
  const strength = Math.abs(value - base) / (Math.max(value, base) || 1);
  return shade(value > base ? 4 : 214, 90 * Math.sqrt(strength), strength);
}

export function mutedColour() {
  return shade(220, 10, 0);
}

/** @param {number} index */
export function seriesColour(index) {
  return `hsl(${(212 + index * 137.5) % 360} 58% ${isDark() ? 54 : 60}%)`;
}
