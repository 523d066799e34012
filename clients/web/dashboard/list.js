/** The list of learners. */

import { byId, element, fill, setText } from "dashboard/dom.js";
import { words } from "dashboard/format.js";

const entry = () => element("li", {}, element("a", {}, element("b"), element("small")));

export function showList(learners, chosen) {
  fill(byId("learners"), learners, entry, ({ firstChild: link }, learner) => {
    link.href = `#${learner.id}`;
    link.ariaCurrent = String(learner === chosen);
    link.title = learner.streaming ? "Streaming" : "No stream";
    link.classList.toggle("streaming", learner.streaming);
    setText(link.firstChild, learner.id);
    setText(link.lastChild, `${learner.kind} · ${words(learner.status)}`);
  });
}
