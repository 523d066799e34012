/** Keeps the list of learners up to date, and the chosen one on the stage. */

import { Client } from "natgrad";
import { offerCreation } from "dashboard/create.js";
import { findScenes } from "dashboard/demo.js";
import { askForToken } from "dashboard/dialogs.js";
import { byId } from "dashboard/dom.js";
import { showList } from "dashboard/list.js";
import { Monitor } from "dashboard/monitor.js";
import { attempt, clearWarnings, LOST, warn } from "dashboard/notices.js";

const LIST_MS = 2000;
const TOKEN_KEY = "natgrad.token";
// Not the origin alone, since a proxy may offer the server under a path.
const SERVER = new URL(".", location.href).href;

let client, monitor, scenes;
let learners = [];
let wake = () => {};

function connect() {
  const token = sessionStorage.getItem(TOKEN_KEY);
  client = new Client(SERVER, { token });
  byId("change-token").hidden = !token;
  stage(undefined);
}

async function changeToken(problem) {
  const token = await askForToken(problem);
  if (token === null) return;
  sessionStorage.setItem(TOKEN_KEY, token);
  connect();
  wake();
}

function stage(summary) {
  if (monitor?.id === summary?.id && monitor?.isCurrent !== false) return;
  monitor?.close();
  clearWarnings();
  monitor =
    summary && new Monitor(byId("stage"), client.learner(summary.id), scenes.get(summary.id), () => wake());
  document.title = summary ? `${summary.id} · natgrad` : "natgrad";
}

function choose() {
  const named = (id) => learners.find((learner) => learner.id === id);
  const chosen = named(location.hash.slice(1)) ?? named(monitor?.id) ?? learners[0];
  showList(learners, chosen);
  byId("empty").hidden = Boolean(chosen);
  stage(chosen);
}

async function refresh() {
  try {
    const listed = await client.learners();
    // The demo's server has no token.
    scenes ??= sessionStorage.getItem(TOKEN_KEY) ? new Map() : await findScenes(SERVER);
    learners = listed;
    warn("list", "");
    choose();
  } catch (error) {
    if (error.code !== "unauthorized") {
      // A monitor reports a lost connection itself.
      if (error.code || !monitor)
        warn("list", error.code ? `Cannot list the learners: ${error.message}` : LOST);
      return;
    }
    await changeToken(sessionStorage.getItem(TOKEN_KEY) ? "The server did not accept that token." : "");
    await refresh();
  }
}

addEventListener("hashchange", choose);
byId("change-token").onclick = () => changeToken();
byId("new").onclick = () =>
  attempt("ask for the kinds of learner", () =>
    offerCreation(client, async (id) => {
      await refresh();
      location.hash = id;
    }),
  );

connect();
for (;;) {
  await refresh();
  await new Promise((resolve) => setTimeout((wake = resolve), LIST_MS));
}
