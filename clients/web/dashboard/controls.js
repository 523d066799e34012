/** The buttons that act on a learner. */

import { confirmed } from "dashboard/dialogs.js";
import { element } from "dashboard/dom.js";
import { attempt } from "dashboard/notices.js";

// The browser reads a download's bytes after the click has returned.
const DOWNLOAD_MS = 60_000;

export function wireControls(parts, learner, change, onDeleted) {
  async function afterAsking(verb, consequence, action) {
    const { streaming } = await learner.info();
    const ending = streaming ? " This ends the stream that is writing to it." : "";
    // Forced only if the user was told: a stream that begins meanwhile is safe.
    if (await confirmed(verb, learner.id, consequence + ending)) await action({ force: streaming });
  }

  parts.freeze.onclick = () => {
    const frozen = parts.freeze.ariaPressed !== "true";
    change(frozen ? "freeze" : "unfreeze", () => ({ frozen }));
  };
  parts.reset.onclick = () =>
    attempt("reset", () =>
      afterAsking("Reset", "It forgets all that it has learned.", (options) => learner.reset(options)),
    );
  parts.delete.onclick = () =>
    attempt("delete", () =>
      afterAsking("Delete", "It is erased from the server.", (options) =>
        learner.delete(options).then(onDeleted),
      ),
    );
  parts.snapshot.onclick = () =>
    attempt("download a snapshot", async () => {
      const href = URL.createObjectURL(new Blob([await learner.snapshot()]));
      element("a", { href, download: `${learner.id}.natgrad` }).click();
      setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
    });
}
