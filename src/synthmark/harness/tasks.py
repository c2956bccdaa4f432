"""Runs tasks here or on any executor. A task that fails costs only its own result."""

import uuid
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import closing
from typing import Any, NamedTuple

import cloudpickle

from synthmark.harness.cores import claimed
from synthmark.harness.journal import current_journal
from synthmark.harness.worker import Limits, Worker, describe_error
from synthmark.runtime.deadline import Deadline
from synthmark.runtime.progress import Progress
from synthmark.runtime.threads import get_threads


class Task(NamedTuple):
    """`worker` puts the call in a child process, which neighbouring tasks of that name share, under `limits`."""

    label: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    worker: str | None = None
    limits: Limits = Limits()
    resumable: bool = True  # not where its code could change unnoticed


class Outcome(NamedTuple):
    value: Any
    error: str | None = None


def run(tasks: Sequence[Task], executor: Executor | None = None, *, deadline: Deadline | None = None) -> list[Outcome]:
    """An outcome for each task, in order. With no executor they run one at a time, so that timings are clean.

    No task starts here after `deadline`, and the list is then shorter. Within `resumable`, finished tasks are kept.
    """
    journal = current_journal()
    entries = {i: journal.entry(task[1:3]) for i, task in enumerate(tasks) if journal and task.resumable}
    outcomes = {i: Outcome(journal.read(entry)) for i, entry in entries.items() if journal and entry in journal.earlier}
    waiting = {i: task for i, task in enumerate(tasks) if i not in outcomes}
    with Progress("Running", len(waiting)) as progress:
        arriving = _spread(waiting, executor) if executor else _in_turn(waiting, deadline, progress)
        with closing(arriving):
            for i, outcome in arriving:
                outcomes[i] = outcome
                if journal and i in entries and outcome.error is None:
                    journal.write(entries[i], outcome.value)
                progress.advance()
    first_gap = next((i for i in range(len(tasks)) if i not in outcomes), len(tasks))
    return [outcomes[i] for i in range(first_gap)]


def _in_turn(
    tasks: dict[int, Task], deadline: Deadline | None, progress: Progress
) -> Generator[tuple[int, Outcome], None, None]:
    with closing(_Runner(get_threads())) as runner:
        for i, task in tasks.items():
            if i and deadline and deadline.expired:
                break
            progress.advance(0, task.label)
            yield i, runner.run(task)


def _spread(tasks: dict[int, Task], executor: Executor) -> Generator[tuple[int, Outcome], None, None]:
    futures = {}
    try:
        for i, task in tasks.items():
            try:
                packed = cloudpickle.dumps(task)
            except Exception as error:
                yield i, Outcome(None, describe_error(error))
            else:  # Dask merges equal calls, so each gets a number of its own
                futures[executor.submit(_run_alone, packed, get_threads(), uuid.uuid4().hex)] = i
        for future in as_completed(futures):
            try:
                outcome = future.result()
            except Exception as error:
                outcome = Outcome(None, describe_error(error))
            yield futures[future], outcome
    finally:
        for future in futures:
            future.cancel()


def _run_alone(packed: bytes, threads: int, _number: str) -> Outcome:
    """With the caller's thread count, so that the result is that of a local run."""
    with claimed(threads), closing(_Runner(threads)) as runner:
        return runner.run(cloudpickle.loads(packed))


class _Runner:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._worker: Worker | None = None
        self._name: str | None = None

    def run(self, task: Task) -> Outcome:
        try:
            if task.worker is None:
                return Outcome(task.function(*task.arguments))
            if self._worker is None or self._name != task.worker or not self._worker.alive:
                self.close()
                self._worker, self._name = Worker(self._threads), task.worker
            return Outcome(self._worker.call(task.function, task.arguments, task.limits))
        except Exception as error:
            return Outcome(None, describe_error(error))

    def close(self) -> None:
        if self._worker is not None:
            self._worker.close()
            self._worker = None
