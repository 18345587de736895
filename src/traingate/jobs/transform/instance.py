"""One instance's share of a job: its objects go through its server, and their answers are stored."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from traingate.jobs.transform.batch import Batch, ObjectError, blocks_of, new_spool
from traingate.jobs.transform.client import Client, Halted, ServerGone
from traingate.jobs.transform.filtering import Filters
from traingate.jobs.transform.in_order import in_order
from traingate.jobs.transform.inputs import open_input
from traingate.jobs.transform.parameters import settle
from traingate.jobs.transform.plan import Plan
from traingate.jobs.transform.splitting import MB, Splitter
from traingate.runner.storage import StoredObject


@dataclass
class _Step:
    """One request; or an error in reading; or, with neither, the end of an object."""

    source: StoredObject
    batch: Batch | None = None
    error: ObjectError | Halted | None = None
    answer: BinaryIO | None = None

    def close(self) -> None:
        for spool in (self.batch and self.batch.content, self.answer):
            if spool:
                spool.close()


class Instance:
    """Its server must be ready. Requests run side by side, across objects too, and are stored in order."""

    def __init__(self, plan: Plan, client: Client, scratch: Path, warn: Callable[[str], None]) -> None:
        self._plan, self._client, self._scratch = plan, client, scratch
        self._parameters = parameters = settle(plan.request, client.execution_parameters(), warn)
        split_type = plan.request["TransformInput"].get("SplitType", "None")
        self._splitter = Splitter(split_type, parameters.single_record, parameters.payload_mb * MB)
        self._filters = Filters(plan.request)
        self._ends_lines = plan.request["TransformOutput"].get("AssembleWith") == "Line"
        self._given_up: set[StoredObject] = set()
        self.empty: list[StoredObject] = []

    def transform(self, sources: Sequence[StoredObject]) -> Generator[tuple[StoredObject, str], None, None]:
        """Yield each object that fails, with the reason."""
        with (
            closing(self._steps(sources)) as planned,
            closing(
                in_order(self._take, planned, self._parameters.concurrency, self._client.raise_if_gone)
            ) as steps,
        ):
            left = deque(sources)
            try:
                while left:
                    source = left[0]
                    own = itertools.takewhile(lambda step: step.batch or step.error, steps)
                    try:
                        self._store(source, own)
                        left.popleft()
                    except ObjectError as error:
                        self._given_up.add(left.popleft())
                        yield source, str(error)
                        for step in own:
                            step.close()
            except ServerGone as error:
                yield from ((source, str(error)) for source in left)

    def _steps(self, sources: Sequence[StoredObject]) -> Generator[_Step, None, None]:
        gzipped = self._plan.request["TransformInput"].get("CompressionType") == "Gzip"
        for source in sources:
            try:
                with open_input(
                    self._plan.storage,
                    source.uri,
                    gzipped=gzipped,
                    raise_if_halted=self._client.raise_if_halted,
                ) as stream:
                    for batch in self._splitter.batches(stream, self._scratch):
                        yield _Step(source, batch)
                        if source in self._given_up:
                            break
            except (ObjectError, Halted) as error:
                yield _Step(source, error=error)
            yield _Step(source)

    def _take(self, step: _Step) -> None:
        if not step.batch or step.source in self._given_up:
            return
        try:
            with step.batch.content:
                step.answer = self._answer(step.batch)
        except (ObjectError, Halted) as error:
            step.error = error

    def _answer(self, batch: Batch) -> BinaryIO:
        with ExitStack() as spent, ExitStack() as unless_returned:
            body = batch.content
            if self._filters.changes_requests:
                body = spent.enter_context(new_spool(self._scratch))
                self._filters.filter_request(batch, body)
            answer = result = unless_returned.enter_context(new_spool(self._scratch))
            try:
                if self._filters.changes_answers:
                    answer = spent.enter_context(new_spool(self._scratch))
                self._client.invoke(body, answer, chunked=not self._parameters.payload_mb)
                if self._filters.changes_answers:
                    self._filters.join_and_filter(batch, answer, result)
            except ObjectError as error:
                if self._splitter.split_type == "None":
                    raise
                raise ObjectError(f"{error} The request held {self._splitter.name(batch)}.") from error
            unless_returned.pop_all()
            return result

    def _store(self, source: StoredObject, steps: Iterator[_Step]) -> None:
        requests = 0
        with self._plan.outputs.writing(source, self._scratch) as target:
            for step in steps:
                with closing(step):
                    if step.error:
                        raise step.error
                    assert step.answer
                    self._append(step.answer, target)
                requests += 1
        if not requests:
            self.empty.append(source)

    def _append(self, answer: BinaryIO, target: BinaryIO) -> None:
        last = b""
        for last in blocks_of(answer):
            target.write(last)
        if self._ends_lines and not last.endswith(b"\n"):
            target.write(b"\n")
