"""An erasure's run: first the files that hold its rows, and then the rows in the job store.

Files are replaced under the table's lock, so no other run is writing or restoring one meanwhile.
"""

from contextlib import suppress

from django.db.models import Q, QuerySet

from retention.core.errors import ExpectedFailure
from retention.exports import names, replacements, replacing, storage
from retention.exports.models import ExportFile, Replacement
from retention.exports.reading import Opened, open_any_file
from retention.runs import erased
from retention.runs.engine.listed import Listed
from retention.runs.engine.prepare import Preparer, Sifted
from retention.runs.errors import Halt, StartAgain, Superseded
from retention.runs.models import ErasureRow, Rewrite, Run
from retention.storage.errors import ExportError, StorageUnavailable
from retention.store.rows import Range
from retention.store.tables import Table
from retention.worker import pulse


class ErasurePreparer(Preparer):
    def prepare(self, limit: int, *, careful: bool) -> Range | Sifted | Listed | None:
        if (rewrite := self._journal.run.rewrites.filter(is_done=False).order_by("pk").first()) is None:
            return super().prepare(limit, careful=careful)
        problem = ""
        try:
            self._erase_from(rewrite)
        except StorageUnavailable:
            raise
        except ExportError as error:  # one file must not hold up the others
            problem = error.naming(rewrite.name)
        with self._journal.checked():
            Rewrite.objects.filter(pk=rewrite.pk).update(is_done=True, problem=problem)
            Run.objects.filter(pk=rewrite.run_id).update(retries=0, deaths=0)  # it is progress, as a batch is
        return None

    def _erase_from(self, rewrite: Rewrite) -> None:
        """Or from the file that has taken its place, by another erasure or before a crash."""
        name, folder = rewrite.name, names.folder_of_file(rewrite.name)
        replacements.learn_of_replacements(present := storage.files_in(folder))
        latest = replacements.Succession(folder).latest(name)
        for attempt in replacements.attempts().filter(old_name=latest):
            replacing.clear_attempt(attempt)
        goes_whole = [latest] if replacing.is_only_to_be_removed(latest) else []
        self._count(
            rewrite, {*goes_whole, *replacements.Succession(folder).replaced_since(name)} & set(present)
        )
        if goes_whole:
            replacing.remove_replaced(latest)
        elif latest in present:  # the second scan names one that is missing
            self._replace(latest)
        for replaced in replacements.Succession(folder).replaced_since(name):
            pulse.beat()
            replacing.remove_replaced(replaced)

    def _count(self, rewrite: Rewrite, going: set[str]) -> None:
        """Before they go, so that a crash loses no count."""
        run, rows = self._journal.run, 0
        own = Replacement.objects.filter(request_id=run.erasure_id or 0)
        for name in going:
            if names.is_partial(name) or own.filter(Q(old_name=name) | Q(new_name=name)).exists():
                continue
            try:
                lines = open_any_file(name, None).rows
            except StorageUnavailable:
                raise
            except ExportError:  # it goes all the same
                continue
            rows += len(erased.places_among(self._approved(), Table(run.table), lines))
        if rows > rewrite.removed_rows:
            with self._journal.checked():
                Rewrite.objects.filter(pk=rewrite.pk).update(removed_rows=rows)

    def _approved(self) -> QuerySet[ErasureRow]:
        return ErasureRow.objects.filter(request=self._journal.run.erasure_id or 0)

    def _replace(self, name: str) -> None:
        run, known = self._journal.run, ExportFile.objects.filter(name=name).first()
        original = open_any_file(name, known)
        if known and known.name != name:
            raise StartAgain
        pulse.beat()
        if not (going := self._rows_to_go(original)):
            return
        draft = replacing.draft_replacement(
            name, Table(run.table), original, without=going, request_id=run.erasure_id or 0
        )
        with self._journal.checked():
            draft.replacement.save()
        try:
            replacing.write_replacement(draft)
            # As a batch's intent does, this makes sure that no hold has come, and no request to stop.
            with self._journal.checked():
                if not replacements.switch(draft.replacement):
                    raise StartAgain
        except (ExportError, StartAgain, Superseded, Halt):
            # Only our own: if we have lost the table, another worker's is under way.
            with suppress(ExpectedFailure):
                replacing.clear_attempt(draft.replacement)
            raise

    def _rows_to_go(self, original: Opened) -> set[int]:
        mandate = self._journal.mandate
        table = mandate.reach.table
        places = erased.places_among(self._approved(), table, original.rows)
        rows = {at: erased.row_of(table, original.rows[at]) for at in places}
        held = mandate.coverage.held_keys(list(rows.values()))
        return {at for at, row in rows.items() if row.key not in held and mandate.reach.matches(row)}
