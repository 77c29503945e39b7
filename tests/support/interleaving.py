"""Making something happen at an exact step of the batch protocol, in one process."""

from contextlib import contextmanager

from retention.runs.engine.journal import Journal


class Crash(BaseException):
    """The worker dies here. No handler of the runner's catches it."""


class Steps:
    """`steps.before_intent(action, batch=2)` calls `action` once, in the second batch of later runs."""

    def __init__(self, monkeypatch):
        self._waiting = []
        self.sizes = []  # of every journalled batch
        checked, carry_out = Journal.checked, Journal.carry_out
        steps = self

        @contextmanager
        def checked_after_action(journal):
            steps._fire("before_intent", len(steps.sizes) + 1)
            with checked(journal):
                yield

        def carry_out_between_actions(journal, batch, write):
            steps.sizes.append(batch.size)
            number = len(steps.sizes)

            def surrounded():
                steps._fire("before_write", number)
                seconds = write()
                steps._fire("after_write", number)
                return seconds

            return carry_out(journal, batch, surrounded)

        monkeypatch.setattr(Journal, "checked", checked_after_action)
        monkeypatch.setattr(Journal, "carry_out", carry_out_between_actions)

    def before_intent(self, action, batch=1):
        self._waiting.append(("before_intent", batch, action))

    def before_write(self, action, batch=1):
        self._waiting.append(("before_write", batch, action))

    def after_write(self, action, batch=1):
        self._waiting.append(("after_write", batch, action))

    @property
    def all_happened(self):
        return not self._waiting

    def _fire(self, step, batch):
        for entry in [entry for entry in self._waiting if entry[:2] == (step, batch)]:
            self._waiting.remove(entry)
            entry[2]()


def raising(error):
    def action():
        raise error

    return action
