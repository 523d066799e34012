"""The learners of one server, by id."""

import asyncio
import logging
from collections.abc import Mapping
from typing import Any

import natgrad
from natgrad.registry import AnyLearner
from natgrad_service.hosted import Hosted
from natgrad_service.protocol.errors import Code, Refusal
from natgrad_service.protocol.limits import MAX_LEARNERS, check_id
from natgrad_service.protocol.messages import Page

log = logging.getLogger("natgrad")


class Directory:
    def __init__(self) -> None:
        self._learners: dict[str, Hosted] = {}
        self._compiled = asyncio.Event()
        self._not_ready: str | None = "the kernels are being compiled"

    async def compile(self) -> bool:
        """Compile every kind, and say whether that worked. No learner is made before it ends."""
        try:
            for kind in natgrad.kinds:
                log.info("Preparing the %s kernels (compiled on the first start, cached after it)", kind)
                await asyncio.to_thread(natgrad.compile_kernels, kind)
            self._not_ready = None
        except Exception:
            self._not_ready = "the kernels failed to compile; see the server's log"
            log.exception("The kernels failed to compile")
        self._compiled.set()
        return self._not_ready is None

    def require_ready(self) -> None:
        if self._not_ready:
            raise Refusal(Code.NOT_READY, self._not_ready)

    def get(self, learner_id: str) -> Hosted:
        if check_id(learner_id) not in self._learners:
            raise Refusal(
                Code.NOT_FOUND, f"no learner {learner_id!r}; create it with PUT /v1/learners/{learner_id}"
            )
        return self._learners[learner_id]

    def page(self, after: str, limit: int) -> Page:
        ids = sorted(learner_id for learner_id in self._learners if learner_id > after)
        learners = [self._learners[learner_id].summary() for learner_id in ids[:limit]]
        return Page(learners=learners, next=ids[limit - 1] if len(ids) > limit else None)

    async def create(self, learner_id: str, settings: Mapping[str, Any]) -> tuple[Hosted, bool]:
        """The learner, and whether it is new."""
        await self._admit(learner_id)
        config = await asyncio.to_thread(natgrad.parse_config, settings)
        if learner_id not in self._learners:
            learner = await asyncio.to_thread(natgrad.create, config)
            if learner_id not in self._learners:  # Another request may have been quicker.
                return self._add(learner_id, learner), True
        hosted = self._learners[learner_id]
        hosted.require_config(config)
        return hosted, False

    async def restore(self, learner_id: str, snapshot: bytes, force: bool) -> tuple[Hosted, bool]:
        """The learner, and whether its id is new."""
        await self._admit(learner_id)
        learner = await asyncio.to_thread(natgrad.restore, snapshot)
        if learner_id not in self._learners:
            return self._add(learner_id, learner), True
        hosted = self._learners[learner_id]
        await hosted.replace(learner, force)
        return hosted, False

    async def delete(self, learner_id: str, force: bool) -> None:
        await self.get(learner_id).delete(force)
        del self._learners[learner_id]

    async def _admit(self, learner_id: str) -> None:
        self._require_room(check_id(learner_id))
        await self._compiled.wait()
        self.require_ready()

    def _add(self, learner_id: str, learner: AnyLearner) -> Hosted:
        self._require_room(learner_id)
        hosted = self._learners[learner_id] = Hosted(learner_id, learner)
        return hosted

    def _require_room(self, learner_id: str) -> None:
        if learner_id not in self._learners and len(self._learners) >= MAX_LEARNERS:
            raise Refusal(Code.TOO_MANY_LEARNERS, f"a server holds up to {MAX_LEARNERS} learners; delete one")
