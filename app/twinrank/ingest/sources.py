"""Keeps each source's settings, and applies a change of them to the documents it has loaded."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from twinrank.auth.caller import Caller
from twinrank.domain.access import Access
from twinrank.domain.errors import Conflict, InvalidRequest, NotFound
from twinrank.domain.files import Note
from twinrank.domain.sources import FolderSettings, Source, SourceChange, SourceRequest
from twinrank.engine.protocol import Engine, write_through
from twinrank.ingest.writes import UPSERT, Writer
from twinrank.store import documents, jobs, sources, statements, trail
from twinrank.store.collections import CollectionRecord
from twinrank.store.database import Database, slices

_DOCUMENTS_AT_ONCE = 500


class Sources:
    def __init__(self, database: Database, engine: Engine) -> None:
        self._database = database
        self._engine = engine

    def every(self, collection: CollectionRecord) -> list[Source]:
        with self._database.read() as connection:
            return list(sources.every(connection, collection).values())

    def configure(
        self, caller: Caller, collection: CollectionRecord, request: SourceRequest
    ) -> SourceChange:
        """Create or change a source. Its access rules hold from the next search on."""
        with write_through(self._database, self._engine, collection) as connection:
            writer = Writer(connection, collection, caller.actor)
            known = sources.every(connection, collection)
            before = known.get(request.name)
            source = before or Source(name=request.name)
            merged = _sources_to_merge(known, request)
            for other, subfolder in merged:
                source = _merge(writer, other, source, subfolder)
            after, notes = request.applied_to(source), []
            if after != before or merged:
                notes = _apply(writer, source, after, has_new_files=bool(merged))
                sources.put(connection, collection, after)
                detail = {
                    "before": before and before.model_dump(exclude_defaults=True),
                    "after": after.model_dump(exclude_defaults=True),
                    "joined": [other.name for other, _ in merged],
                }
                action = "changed" if before or merged else "created"
                trail.record(
                    connection, caller.actor, "source", action, after.name, detail, collection.name
                )
        return SourceChange(**dict(after), notes=notes)


def _sources_to_merge(
    known: dict[str, Source], request: SourceRequest
) -> list[tuple[Source, PurePosixPath]]:
    """The sources to merge into the requested one, each with its subfolder there."""
    places = {
        name: PurePosixPath(name).relative_to(request.folder)
        for name in known
        if request.folder
        and name.startswith("/")
        and PurePosixPath(name).is_relative_to(request.folder)
    }
    if request.formerly in known:
        places[request.formerly] = PurePosixPath()
    elif request.formerly and request.name not in known:
        raise NotFound(
            f"formerly: there is no source {request.formerly!r}", code="source_not_found"
        )
    return [(known[name], place) for name, place in places.items() if name != request.name]


def _merge(writer: Writer, other: Source, source: Source, subfolder: PurePosixPath) -> Source:
    """Move another source's files and settings into this one. Its documents keep their ids."""
    where = writer.where
    upserts = (job.id for job in jobs.unfinished(*where) if job.kind == UPSERT)
    if any("load" in jobs.get(writer.connection, job_id).params for job_id in upserts):
        raise Conflict(
            f"the source {other.name} must be renamed first, and a load is under way; try again",
            code="load_under_way",
        )

    def moved(path: str) -> str:
        return (subfolder / path).as_posix()

    settings = dict(source.settings)
    for folder, theirs in other.settings.items():
        settings[moved(folder)] = settings.get(moved(folder), FolderSettings()).updated(theirs)
    joined = source.model_copy(update={"settings": settings})
    states = {}
    for name, state in sources.states(*where, other.name).items():
        is_read_alike = other.options_for(name) == joined.options_for(moved(name))
        states[moved(name)] = state if is_read_alike else state.model_copy(update={"digest": None})
    for name, state in sources.states(*where, source.name).items():
        if duplicate := states.get(name):
            # The file was loaded under both names. Reading it again leaves one copy.
            options = duplicate.options.updated(state.options)
            states[name] = state.model_copy(update={"digest": None, "options": options})
    ids = list(sources.documents_of(*where, other.name))
    origins = {
        key: origin.model_copy(update={"source": source.name, "file": moved(origin.file)})
        for key, origin in sources.origins_of(*where, ids).items()
    }
    sources.remove(*where, other.name)
    sources.save(*where, source.name, states)
    sources.claim(*where, origins)
    statements.save(
        *where,
        {
            key: each.model_copy(update={"source": source.name, "file": origins[key].file})
            for key, each in statements.find(*where, ids).items()
        },
    )
    return joined


def _apply(writer: Writer, before: Source, after: Source, *, has_new_files: bool) -> list[Note]:
    """Give the documents their new rules, and have the files read again if that is needed."""
    where = writer.where
    states, rules = sources.states(*where, after.name), {}
    for name, state in states.items():
        try:
            options = after.options_for(name)
        except InvalidRequest as error:
            raise InvalidRequest(f"{name}: {error.detail}", code=error.code) from None
        if options != before.options_for(name):
            state.digest = None
        if state.digest is None or has_new_files:
            rules[name] = options.access
    held = sources.documents_of(*where, after.name, rules)
    earlier = statements.find(*where, held)
    later = {
        key: each.model_copy(update={"source_rule": rules[held[key].file]})
        for key, each in earlier.items()
    }

    def followed(key: str, rule: Access) -> Access:
        if key in earlier:
            return rule.rebased(earlier[key].rule, later[key].rule)
        return rule.narrowed_by(rules[held[key].file])

    changed = {k: rule for k, each in held.items() if (rule := followed(k, each.rule)) != each.rule}
    for some in slices(list(changed), _DOCUMENTS_AT_ONCE):
        stored = documents.load(*where, some)
        writer.set_rules((stored[key], changed[key]) for key in some)
    for name in rules:
        hidden = states[name].hidden_rules
        states[name].hidden_rules = {
            k: followed(k, rule) for k, rule in hidden.items() if k in held
        }
    statements.save(*where, later)
    sources.save(*where, after.name, {name: states[name] for name in rules})
    return [note for key, rule in changed.items() for note in _notes_on(key, rule)]


def _notes_on(key: str, rule: Access) -> Iterator[Note]:
    if not rule.is_restricted:
        yield Note(kind="opened", document=key, detail="its source no longer gives it a rule")
    elif rule.allow == []:
        detail = (
            "its source's rule and the one that it had leave nobody who may see it; "
            "--reset-access gives it the source's"
        )
        yield Note(kind="hidden", document=key, detail=detail)
