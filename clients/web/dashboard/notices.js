/** Warnings. Each has a topic, and a topic has at most one. */

import { byId, element } from "dashboard/dom.js";

export const LOST = "No connection to the server. Trying again.";

const shown = new Map();

/** A dismissed warning stays away until its text changes. An empty text takes it down. */
export function warn(topic, text) {
  if (shown.get(topic)?.text === text) return;
  shown.get(topic)?.node.remove();
  shown.delete(topic);
  if (!text) return;
  const dismiss = element("button", { ariaLabel: "Dismiss", onclick: () => node.remove() }, "×");
  const node = element("p", { className: "notice" }, element("span", {}, text), dismiss);
  shown.set(topic, { text, node });
  byId("notices").append(node);
}

export function clearWarnings() {
  for (const topic of shown.keys()) warn(topic, "");
}

/** Does what the user asked for, or says why it was not done. */
export async function attempt(what, action) {
  warn("action", "");
  try {
    await action();
  } catch (error) {
    warn("action", `Could not ${what}: ${error.message}`);
  }
}
