/** What is being looked at. It lives in the URL's fragment, so links and Back work. */

/** @type {(() => void)[]} */
const stateListeners = [];

function currentState() {
  return new URLSearchParams(location.hash.slice(1));
}

/** @param {string} key */
export function stateOf(key) {
  return currentState().get(key) ?? "";
}

/** The label filters, each KEY=VALUE. */
export function filters() {
  return currentState().getAll("where");
}

/**
 * @param {Record<string, string | string[]>} changes an empty value removes the key
 * @param {boolean} [passing] not worth a step in the history
 */
export function setState(changes, passing) {
  const state = currentState();
  for (const [key, values] of Object.entries(changes)) {
    state.delete(key);
    for (const value of [values].flat()) if (value) state.append(key, value);
  }
  if (String(state) === String(currentState())) return;
  history[passing ? "replaceState" : "pushState"](null, "", `#${state}`);
  for (const listener of stateListeners) listener();
}

/** @param {string} filter */
export function addFilter(filter) {
  setState({ where: [...new Set([...filters(), filter])] });
}

/** Calls the listener now, and whenever one of the keys has changed.
 * @param {string[]} keys @param {() => void} listener */
export function watchState(keys, listener) {
  let seen = "";
  const check = () => {
    const state = currentState();
    const now = JSON.stringify(keys.map((key) => state.getAll(key)));
    if (now === seen) return;
    seen = now;
    listener();
  };
  stateListeners.push(check);
  addEventListener("hashchange", check);
  check();
}
