/** One learner on the stage: it watches the stream, and hands it to a display. */

import { wireControls } from "dashboard/controls.js";
import { byId } from "dashboard/dom.js";
import { Display } from "dashboard/display.js";
import { attempt, LOST, warn } from "dashboard/notices.js";

// More than any sound card gives, since listening and spectra need every row.
const RATE = 200_000;
const WEIGHTS_MS = 1000;
// The learner takes no rows while it reports its weights, so it is asked for a small share of its time.
const WEIGHTS_SHARE = 1 / 30;

export class Monitor {
  /** False once the learner is deleted. If its id comes back, a new monitor must take over. */
  isCurrent = true;
  #root;
  #learner;
  #scene;
  #onOutdated;
  #watching;
  #state;
  #display;
  #changes = Promise.resolve();

  constructor(root, learner, scene, onOutdated) {
    this.id = learner.id;
    this.#root = root;
    this.#learner = learner;
    this.#scene = scene;
    this.#onOutdated = onOutdated;
    this.#watching = learner.watch({
      rate: RATE,
      onState: (state) => this.#showState(state),
      onResult: (result) =>
        result.incarnation === this.#state.incarnation && this.#display.showResult(result),
      onProblem: (error) => this.#showProblem(error),
    });
  }

  close() {
    this.isCurrent = false;
    this.#watching.close();
    this.#display?.close();
    this.#root.replaceChildren();
  }

  #showState(state) {
    const isNew = state.incarnation !== this.#state?.incarnation;
    this.#state = state;
    if (isNew) this.#build();
    else if (this.#display.isStale) this.#loadHistory(this.#display);
    warn("watch", "");
    this.#root.classList.remove("stale");
    this.#display.showState(state);
  }

  #showProblem(error) {
    if (error.code === "not_found") this.isCurrent = false;
    else if (!error.code) warn("watch", LOST);
    else if (error.code !== "unauthorized") warn("watch", `Cannot watch ${this.id}: ${error.message}`);
    this.#root.classList.add("stale");
    if (this.#display) this.#display.isStale = true;
    // The list moves on from a learner that has gone, and asks for a token where one is needed.
    this.#onOutdated();
  }

  /** Afresh for each incarnation: an import may even change the kind. */
  #build() {
    const focused = document.activeElement?.dataset.part;
    this.#display?.close();
    this.#root.replaceChildren(byId("monitor").content.cloneNode(true));
    const nodes = [...this.#root.querySelectorAll("[data-part]")];
    const parts = Object.fromEntries(nodes.map((node) => [node.dataset.part, node]));
    const change = this.#change.bind(this);
    const display = (this.#display = new Display(parts, this.#state, change, this.#scene?.title));
    parts.id.textContent = this.id;
    wireControls(parts, this.#learner, change, this.#onOutdated);
    parts.remix.hidden = !this.#scene;
    parts.remix.onclick = () =>
      attempt("change the mixing", async () => {
        await this.#scene.remix();
        const message = "The learner was not told. Watch η jump once it notices.";
        display.log.add([{ row: this.#state.position, code: "mixing_changed", message }]);
      });
    parts[focused]?.focus();
    this.#loadHistory(display);
    if (display.view.showWeights) this.#followWeights(display);
  }

  /** One at a time, each from the settings as they then are, so that none undoes another. */
  #change(what, changesFor) {
    this.#changes = this.#changes.then(() =>
      attempt(what, async () => {
        await this.#learner.update(changesFor((await this.#learner.info()).config));
        const state = await this.#learner.info();
        if (this.isCurrent) this.#showState(state);
      }),
    );
  }

  async #loadHistory(display) {
    display.isStale = false;
    const trace = await this.#learner.trace().catch(() => null);
    if (trace) display.showHistory(trace);
    else display.isStale = true;
  }

  async #followWeights(display) {
    let shownAt;
    let tookBefore = 0;
    while (display.isOpen) {
      const [began, { position }] = [performance.now(), this.#state];
      let pause = WEIGHTS_MS;
      if (position !== shownAt && !document.hidden) {
        // A failure is the socket's too, and is reported there.
        const weights = await this.#learner.weights().catch(() => null);
        if (weights && display.isOpen) {
          const took = performance.now() - began;
          // One slow answer may be chance.
          pause = Math.max(pause, Math.min(took, tookBefore) / WEIGHTS_SHARE);
          tookBefore = took;
          display.view.showWeights(weights);
          shownAt = position;
        }
      }
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  }
}
