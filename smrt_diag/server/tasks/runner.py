"""Running tasks, each under a lease that tells other processes it is still being worked on."""

import asyncio
import hashlib
import logging
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from smrt_diag.connection.context import Context
from smrt_diag.errors import DiagError
from smrt_diag.server.host import Host
from smrt_diag.server.service import ServedTool, Service
from smrt_diag.server.tasks.settings import Tasks
from smrt_diag.server.tasks.store import Task, TaskStore, TaskStoreError
from smrt_diag.tools.budget import compact_json
from smrt_diag.tools.signature import is_blank

LEASE_SECONDS = 3.0
MAX_ATTEMPTS = 3  # the task itself may be what ends the server

_RENEW_SECONDS = LEASE_SECONDS / 4
_ID_BYTES = 24

_log = logging.getLogger("smrt_diag.server")


class TaskRunner:
    """The tasks of one plane. Raises `ValueError` for settings that it cannot work with."""

    def __init__(self, settings: Tasks, service: Service) -> None:
        for name in settings.tools:
            if name not in service.tools:
                raise ValueError(f"tasks names {name}, which is no tool here")
            if not service.tools[name].read_only:
                raise ValueError(f"{name} is not read-only, and a task may run more than once")
        self.tools = frozenset(settings.tools)
        self._ttl_seconds = settings.ttl_seconds
        self._service = service
        self._store = TaskStore(_own_file(settings, service.host))
        self._running: dict[str, asyncio.Task[None]] = {}
        self._unsaved: dict[str, Task] = {}  # finished while the store could not be written

    async def start(
        self, owner: str, tool: ServedTool, arguments: Mapping[str, Any], pins: Mapping[str, Any]
    ) -> Task:
        """Store a new task, start it, and return it."""
        now = time.time()
        # The value of any other key is never used, and may be a URL with a password.
        known = tool.input_schema["properties"]
        kept = {
            key: value if key in known else True
            for key, value in arguments.items()
            if key in known or not is_blank(value)
        }
        task = Task(
            id=secrets.token_urlsafe(_ID_BYTES),
            owner=owner,
            tool=tool.name,
            arguments=kept,
            pins_digest=digest_of(pins),
            status="working",
            created_at=now,
            updated_at=now,
            expires_at=now + self._ttl_seconds,
            attempt=1,
            leased_until=now + LEASE_SECONDS,
        )
        await asyncio.to_thread(self._store.add, task)
        self._launch(task, pins)
        return task

    async def find(self, task_id: str, owner: str) -> Task | None:
        """Return a task of this owner that has not expired."""
        await self._save_finished()
        unsaved = self._unsaved.get(task_id)
        if unsaved and unsaved.owner == owner:
            return unsaved
        return await asyncio.to_thread(self._store.find, task_id, owner)

    async def resume_if_cut_off(self, task: Task, pins: Mapping[str, Any]) -> Task:
        """Run a task again if its server has gone, and return it as it now is.

        This waits for the owner to ask, so that the work runs with the rights that they have now.
        """
        if task.status != "working" or task.id in self._running or task.leased_until > time.time():
            return task
        if task.attempt >= MAX_ATTEMPTS:
            await asyncio.to_thread(self._store.end, task, "failed")
            return task._replace(status="failed", updated_at=time.time())
        if await asyncio.to_thread(self._store.take_over, task, time.time() + LEASE_SECONDS):
            self._launch(task._replace(attempt=task.attempt + 1), pins)
        return task

    async def cancel(self, task: Task) -> None:
        """Stop a task's query. Another process that runs it notices when it renews the lease."""
        if task.status != "working":
            return
        if running := self._running.get(task.id):
            running.cancel()
        await asyncio.to_thread(self._store.end, task, "cancelled")

    def _launch(self, task: Task, pins: Mapping[str, Any]) -> None:
        running = self._running[task.id] = asyncio.create_task(self._run(task, pins))
        running.add_done_callback(lambda _: self._running.pop(task.id, None))

    async def _run(self, task: Task, pins: Mapping[str, Any]) -> None:
        tool = self._service.tools[task.tool]
        call = asyncio.create_task(self._service.call(tool, task.arguments, pins))
        try:
            while not (await asyncio.wait([call], timeout=_RENEW_SECONDS))[0]:
                if not await self._is_still_wanted(task):
                    return
        finally:
            call.cancel()
        self._unsaved[task.id] = task._replace(
            status="completed", updated_at=time.time(), envelope=call.result().envelope
        )
        await self._save_finished()

    async def _is_still_wanted(self, task: Task) -> bool:
        if task.expires_at <= time.time():
            return False
        try:
            return await asyncio.to_thread(self._store.renew, task, time.time() + LEASE_SECONDS)
        except TaskStoreError:
            return True  # the result can wait in memory

    async def _save_finished(self) -> None:
        """Move finished tasks from memory to the store, as far as it can be written."""
        for task in list(self._unsaved.values()):
            try:
                if task.expires_at > time.time():
                    await asyncio.to_thread(self._store.end, task, task.status, task.envelope)
            except TaskStoreError as error:
                _log.warning("a task's result is kept in memory, since %s", error)
            else:
                self._unsaved.pop(task.id, None)


def digest_of(pins: Mapping[str, Any]) -> str:
    return hashlib.sha256(compact_json(sorted(pins.items())).encode()).hexdigest()


def _own_file(settings: Tasks, host: Host) -> Path:
    """Return the store's path, with an empty file there if there was none."""
    path = (host.project / settings.store).resolve()
    is_new = not path.exists()
    if is_new:
        try:
            path.touch(mode=0o600)
        except OSError as error:
            raise ValueError(f"cannot create the task store: {error.strerror}") from None
    # Asked only now, since a database that is a file resolves only once it exists.
    with suppress(DiagError):
        studied = Context(**host.arguments_for({})).database.target.path
        if studied and studied.samefile(path):
            if is_new:
                path.unlink()
            raise ValueError("the task store cannot be the database that the plane examines")
    return path
