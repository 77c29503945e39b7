"""The faults. Each is given a worker caught at a step, and returns once its cause is gone."""

import resource
import signal
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import psutil

from tests.faults.site import send
from tests.faults.steps import OF_THE_END, Step
from tests.support.installation import running


def kill_worker(trial, caught):
    """The run waits out the dead worker's lease."""
    send(signal.SIGKILL, caught.worker)
    _let_a_rival_find_the_commit_under_way(trial, caught)


def kill_worker_and_end_its_lease(trial, caught):
    send(signal.SIGKILL, caught.worker)
    trial.set_lease(0)
    _let_a_rival_find_the_commit_under_way(trial, caught)


def kill_machine(trial, caught):
    machine = machine_of(trial, caught)
    send(signal.SIGKILL, *machine.processes())
    machine.command.wait()


def freeze_worker(trial, caught):
    """Its supervisor looks on, and may kill it."""
    with frozen(caught.worker):
        caught.release()
        trial.advance()


def freeze_machine(trial, caught):
    """The other machine takes over. Then this one wakes, and goes on from where it was."""
    with frozen(*machine_of(trial, caught).processes()):
        caught.release()
        trial.advance()


def duplicate_tasks(trial, caught):
    trial.site.ask("deliver_again", run=trial.run, times=6)
    trial.wait(
        lambda: not trial.site.console.query("SELECT 1 FROM django_q_ormq"), "the duplicates to be taken"
    )


def duplicate_tasks_past_the_lease(trial, caught):
    """A second worker claims the run while the first is alive and well."""
    lease = trial.state()["lease"]
    trial.set_lease(0)
    duplicate_tasks(trial, caught)
    trial.wait(lambda: not lease or trial.state()["lease"] != lease, "a second worker to claim the run")


def cut_store_link(trial, caught):
    for link in trial.site.store_proxy.links_of(caught.worker):
        link.cut()
    _let_a_rival_find_the_commit_under_way(trial, caught)


def cut_store_link_unnoticed(trial, caught):
    """The server keeps the session, and the table's lock with it, until it has been idle for a lease."""
    for link in trial.site.store_proxy.links_of(caught.worker):
        link.cut(unnoticed_by_server=True)


def lose_console_commit(trial, caught):
    _cut_console_link(trial, caught, commit_arrives=False)


def lose_answer_to_console_commit(trial, caught):
    _cut_console_link(trial, caught, commit_arrives=True)


def restart_store(trial, caught):
    _restart(trial.site.store, caught, crash=False)


def crash_store(trial, caught):
    _restart(trial.site.store, caught, crash=True)


def restart_console(trial, caught):
    _restart(trial.site.console, caught, crash=False)


def crash_console(trial, caught):
    _restart(trial.site.console, caught, crash=True)


def fill_export_disk(trial, caught):
    """The run fails, and is resumed once there is room."""
    site = trial.site
    with site.share.disk.full() if site.share.disk.can_fill else _no_file_may_grow(site):
        caught.release()
        trial.director.allow()
        trial.wait(lambda: trial.state()["finished_at"], "the run to give up")
        trial.director.allow(0)
    state = trial.state()
    assert (state["state"], state["cause"]) == ("failed", "export")
    assert ("No space left" if site.share.disk.can_fill else "too large") in state["cause_detail"]
    site.ask("control", run=trial.run, action="resume")


def fill_store_disk(trial, caught):
    _fill_disk_of(trial.site.store, trial, caught)


def fill_console_disk(trial, caught):
    _fill_disk_of(trial.site.console, trial, caught)


def terminate_supervisor(trial, caught):
    machine = machine_of(trial, caught)
    _terminate(trial, caught, machine, [machine.supervisor])


def terminate_machine(trial, caught):
    """Every process at once, as a service manager may do."""
    machine = machine_of(trial, caught)
    _terminate(trial, caught, machine, machine.processes())


def mute_store(trial, caught):
    """It takes connections and never answers, until the worker has given up or been replaced."""
    lease = trial.state()["lease"]
    with trial.site.store_proxy.mute():
        caught.release()
        trial.director.allow(1)
        trial.wait(lambda: not lease or trial.state()["lease"] != lease, "the worker to give the store up")


def unmount_exports(trial, caught):
    with trial.site.share.unmounted():
        _go_on_or_wait(trial, caught)
        trial.site.ask("clear_up")


def set_clock_ahead(trial, caught):
    """Far enough for every export, hold and request to have expired, were it true."""
    _with_wrong_clock(trial, caught, timedelta(days=3650))


def set_clock_back(trial, caught):
    _with_wrong_clock(trial, caught, -timedelta(days=365))


def restore_console_from_backup(trial, caught):
    """It is backed up at this step. The run goes on, and then the console forgets that, and a new hold."""
    site, backed_up_at = trial.site, datetime.now(UTC)
    site.console.back_up()
    caught.release()
    if caught.step in OF_THE_END:
        trial.let_runs_end()
    else:
        trial.advance(2)
    site.ask("hold", queue="billing")
    # On a slow machine the hold's checkpoint is left to a worker. Until then nothing can show a backup.
    trial.wait(lambda: site.ask("last_hold_is_signed"), "the hold's checkpoint")
    known = _intents(site)
    site.console.stop(crash=True)
    restored_at = datetime.now(UTC)
    site.console.put_backup_back()
    site.console.start()
    # An intent that was still uncommitted at the backup is lost too, though its time is earlier.
    trial.lost_spans.append((min([backed_up_at, *(known - _intents(site))]), restored_at))

    _go_on_or_wait(trial, caught)
    written = site.store.query(
        "SELECT 1 FROM public.witnessed WHERE intent BETWEEN %s AND now()", restored_at
    )
    assert not written, "the console wrote to the job store before it was accepted"
    site.ask("clear_up")
    site.ask("accept_console")


def _intents(site):
    return {batch["opened_at"] for batch in site.console.query("SELECT opened_at FROM runs_batch")}


@contextmanager
def frozen(*processes):
    send(signal.SIGSTOP, *processes)
    try:
        yield
    finally:
        send(signal.SIGCONT, *processes)


def machine_of(trial, caught):
    # On a very slow machine, its supervisor may have killed the worker for waiting at its step.
    return trial.site.machine_of(caught.worker) or trial.site.machines[0]


def _let_a_rival_find_the_commit_under_way(trial, caught):
    """The session outlives its worker, and its delete is yet to take effect."""
    if caught.step == Step.COMMITTING:
        trial.wait(
            lambda: trial.state()["cause"] == "table_busy", "the next attempt to find the table locked"
        )


def _go_on_or_wait(trial, caught):
    """Either may be right. What the run must not do is fail, or do harm."""
    target = trial.director.writes + 2
    trial.director.allow(2)
    caught.release()
    trial.wait(
        lambda: (
            trial.director.writes >= target
            or (state := trial.state())["finished_at"]
            or state["cause"] == "stopped"
        ),
        "the run to go on or to wait",
    )
    trial.director.allow(0)


def _with_wrong_clock(trial, caught, error):
    def alerted():
        return trial.site.console.query("SELECT 1 FROM alerts_alert WHERE kind = 'clocks_disagree'")

    with trial.site.clock.off_by(error):
        _go_on_or_wait(trial, caught)
        trial.site.ask("clear_up")
        trial.wait(alerted, "the alert about the clocks")
    trial.wait(lambda: not alerted(), "the alert about the clocks to clear")


def _cut_console_link(trial, caught, *, commit_arrives):
    links = trial.site.console_proxy.links_of(caught.worker)
    for link in links:
        link.cut_at_next_commit(arrives=commit_arrives)
    caught.release()
    trial.wait(lambda: not links or any(link.was_cut or link.closed for link in links), "the next commit")


def _restart(server, caught, *, crash):
    server.stop(crash=crash)
    caught.release()
    server.start()


def _fill_disk_of(server, trial, caught):
    def complaints():
        return server.log.read_text().count("No space left")

    before, writes = complaints(), trial.director.writes
    with server.disk.full():
        caught.release()
        trial.director.allow(2)
        # There may be room left in the files that it has, so that the run gets no error by itself.
        if caught.step not in OF_THE_END:
            trial.wait(
                lambda: complaints() > before or trial.director.writes > writes + 1, "a write to be tried"
            )
        trial.wait(server.refuses_to_write, "the database to run out of space")
    assert complaints() > before
    # It may have panicked, and may yet fail to recover for want of the room that it now has.
    _restart(server, caught, crash=True)


@contextmanager
def _no_file_may_grow(site):
    """The nearest thing to a full disk for a user who may not mount one: the kernel refuses each write."""

    def limit(size):
        for process in [process for machine in site.machines for process in machine.processes()]:
            with suppress(psutil.NoSuchProcess):
                process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit(0)
    try:
        yield
    finally:
        limit(resource.RLIM_INFINITY)


def _terminate(trial, caught, machine, processes):
    family = machine.processes()
    send(signal.SIGTERM, *processes)
    caught.release()
    machine.command.wait(120)
    trial.wait(lambda: not running(family), "the machine's processes to end")
