"""Encoding, fitting and picking in the background, so that an answer never waits for them."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from threading import Condition, Thread

from handful import progress
from handful.errors import HandfulError
from handful.labelling.advice import Advice, advise, assess, learn
from handful.labelling.answers import State
from handful.labelling.pool import Pool, growing_pools
from handful.labelling.scoring import Standing, set_aside
from handful.labelling.source import Source

_PICKS = 48


class _StoppedError(Exception):
    pass


class Adviser:
    """What it offers is replaced whole, and may lag a few answers behind."""

    def __init__(self, source: Source, state: State) -> None:
        self.source, self.advice = source, Advice()
        self.pool: Pool | None = None
        self.standing: Standing | None = None
        self.encoded, self.encoding = 0, True
        self.trouble = ""
        self._state, self._shown = state, set[int]()
        self._stale = self._fitting = self._stopped = False
        self._changed = Condition()
        self._threads = [Thread(target=job, daemon=True) for job in (self._encode, self._fit)]
        for thread in self._threads:
            thread.start()

    @property
    def busy(self) -> bool:
        return self.encoding or self._stale or self._fitting

    def tell(self, state: State, shown: set[int]) -> None:
        with self._changed:
            self._stale |= state is not self._state and self.pool is not None
            self._state, self._shown = state, shown
            self._changed.notify_all()

    def wait(self) -> None:
        """Until all is encoded and the advice is current."""
        with self._changed:
            self._changed.wait_for(lambda: not self.busy)

    def close(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join(10)

    def _encode(self) -> None:
        progress.display.set(self._counting)
        with (
            self._reporting(),
            closing(growing_pools(self.source.data, self.source.order, self.source.options)) as pools,
        ):
            for pool in pools:
                self._stop_if_asked()
                with self._changed:
                    self.pool, self.encoded, self._stale = pool, len(pool) + len(pool.errors), True
                    self._changed.notify_all()
        with self._changed:
            self.encoding = False
            self._changed.notify_all()

    def _fit(self) -> None:
        while True:
            with self._changed:
                self._fitting = False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._stale or self._stopped)
                if self._stopped:
                    return
                self._fitting, self._stale = True, False
                pool, state, shown = self.pool, self._state, self._shown
            assert pool
            with self._reporting():
                learner = learn(pool, state)
                self.advice = advise(pool, learner, state, _PICKS, shown, set_aside(self.source.order))
                self.standing = assess(pool, learner, state, self.source.order)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """Labelling goes on without advice, in random order."""
        try:
            yield
        except _StoppedError:
            pass
        except HandfulError as error:
            self.trouble = str(error)
        except Exception as error:
            logging.getLogger(__name__).exception("the model failed")
            self.trouble = f"the model failed ({type(error).__name__}); the terminal has the details"

    @contextmanager
    def _counting(self, _title: str, _total: int | None) -> Iterator[Callable[[int], None]]:
        def advance(done: int) -> None:
            self._stop_if_asked()
            self.encoded = min(self.encoded + done, len(self.source.order))

        yield advance

    def _stop_if_asked(self) -> None:
        if self._stopped:
            raise _StoppedError
