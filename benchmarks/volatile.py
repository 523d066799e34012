"""`natgrad`, but storing no input and calling all of it durable: the baseline for what durability costs."""

import runpy

from natgrad_service.saver import Saver


def _pretend(saver, frame, seconds):
    saver.run.durable = saver.run.learner.position


if __name__ == "__main__":
    Saver.note = _pretend
    runpy.run_module("natgrad_cli")
