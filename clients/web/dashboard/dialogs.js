/** Questions that must be answered before anything else is done. */

import { byId } from "dashboard/dom.js";

/** Whether it was closed with its "yes" button. */
function ask(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

export function confirmed(verb, subject, consequence) {
  byId("confirm-title").textContent = `${verb} ${subject}?`;
  byId("confirm-text").textContent = consequence;
  byId("confirm-yes").textContent = verb;
  return ask(byId("confirm"));
}

/** Null if the user gives none. */
export async function askForToken(problem = "") {
  byId("access-problem").textContent = problem;
  const given = await ask(byId("access"));
  const token = byId("token").value.trim();
  byId("token").value = "";
  return given ? token : null;
}
