"""`twinrank profile`: edits the local profile files, with a reason for every change."""

import getpass
import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from twinrank.cli.connection import connect
from twinrank.cli.evaluate import print_comparison
from twinrank.cli.labels import questions_from
from twinrank.cli.options import CollectionOption, JsonFlag, QuestionsOption, SplitOption
from twinrank.cli.output import print_json, print_result, print_rows, print_table, progress_bar, say
from twinrank.domain.errors import Conflict, InvalidRequest
from twinrank.domain.evaluation import EvaluationRequest, Tuning
from twinrank.domain.profiles import DEFAULT_PROFILE, RankingSettings
from twinrank.profiles.catalog import Profiles
from twinrank.profiles.file import ProfileFile
from twinrank.settings import Settings

app = typer.Typer(help="List, show, change and check ranking profiles.", no_args_is_help=True)

ProfileName = Annotated[str, typer.Argument(help="The profile's name.")]
Reason = Annotated[str, typer.Option(help="Why it changes, for the log.")]
Author = Annotated[str | None, typer.Option(help="Who changes it; by default, this user.")]
EarlierVersion = Annotated[int | None, typer.Option(help="A version; by default, the one before.")]
Justification = Annotated[str | None, typer.Option(help="The evaluation that justifies it.")]


@app.command("list")
def list_profiles(as_json: JsonFlag = False) -> None:
    """List the profiles. It fails if a server would refuse one."""
    profiles = Profiles(Settings().config_dir).every()
    rows = ((each.name, each.version, each.owner) for each in profiles)
    print_rows({"profiles": profiles}, ("name", "version", "owner"), rows, as_json)


@app.command()
def show(name: ProfileName = DEFAULT_PROFILE, as_json: JsonFlag = False) -> None:
    """Show a profile's settings and change log."""
    profile = _file(name).profile()
    if as_json:
        print_json(profile)
        return
    say(f"{name}, version {profile.version}, owned by {profile.owner}\n", bold=True)
    print_table(("setting", "value"), profile.settings.flattened().items())
    say()
    rows = (
        (n, c.date, c.author, c.reason, ", ".join(c.changed) if n > 1 else "", c.evaluation or "")
        for n, c in enumerate(profile.changes, start=1)
    )
    print_table(("version", "date", "author", "reason", "changed", "evaluation"), rows)


@app.command("set")
def set_values(
    name: ProfileName,
    reason: Reason,
    values: Annotated[list[str] | None, typer.Argument(help="Such as fusion.k=30.")] = None,
    owner: Annotated[
        str | None, typer.Option(help="A new profile's owner, or a new owner.")
    ] = None,
    author: Author = None,
    evaluation: Justification = None,
    as_json: JsonFlag = False,
) -> None:
    """Change settings, or make a new profile from the defaults."""
    file = _file(name, owner)
    settings = _recorded_settings(file).with_values(dict(map(_assignment, values or ())))
    _save(file.changed(settings, author or getpass.getuser(), reason, evaluation, owner), as_json)


@app.command()
def record(
    reason: Reason,
    name: ProfileName = DEFAULT_PROFILE,
    author: Author = None,
    evaluation: Justification = None,
    as_json: JsonFlag = False,
) -> None:
    """Enter a hand edit in the change log."""
    file = _file(name)
    _save(file.changed(file.settings, author or getpass.getuser(), reason, evaluation), as_json)


@app.command()
def rollback(
    reason: Reason,
    name: ProfileName = DEFAULT_PROFILE,
    to: EarlierVersion = None,
    author: Author = None,
    as_json: JsonFlag = False,
) -> None:
    """Return to an earlier version's settings, as a new version."""
    file = _file(name)
    _recorded_settings(file)
    settings = file.settings_at(file.version - 1 if to is None else to)
    _save(file.changed(settings, author or getpass.getuser(), reason), as_json)


@app.command()
def apply(
    proposal: Annotated[Path, typer.Argument(exists=True, help="From `twinrank tune --output`.")],
    reason: Reason,
    author: Author = None,
    as_json: JsonFlag = False,
) -> None:
    """Apply a tuning's proposal to the profile that it was made for."""
    file, tuning, settings = _proposed(proposal)
    evaluation = f"Tuned on {tuning.collection}. {tuning.verdict}"
    _save(file.changed(settings, author or getpass.getuser(), reason, evaluation), as_json)


@app.command()
def diff(
    name: ProfileName = DEFAULT_PROFILE,
    against: EarlierVersion = None,
    as_json: JsonFlag = False,
) -> None:
    """Show how a profile, hand edits included, differs from an earlier version."""
    file = _file(name)
    differences = _earlier(file, against).differences(file.settings)
    rows = ((key, *pair) for key, pair in differences.items())
    print_rows(differences, ("setting", "before", "now"), rows, as_json)


@app.command()
def check(
    collection: CollectionOption,
    questions: QuestionsOption,
    name: ProfileName = DEFAULT_PROFILE,
    against: EarlierVersion = None,
    proposal: Annotated[Path | None, typer.Option(exists=True, help="Check this instead.")] = None,
    split: SplitOption = "test",
    as_json: JsonFlag = False,
) -> None:
    """Compare a changed profile with the one before, and fail on a real regression."""
    from twinrank.quality import regression

    if proposal:
        file, _, changed = _proposed(proposal)
        earlier = file.settings
    else:
        file = _file(name)
        earlier, changed = _earlier(file, against), file.settings
    with connect() as client, progress_bar("Checking") as advance:
        labelled = questions_from(client, collection, questions, split)
        before, after = (
            client.evaluate(
                collection,
                EvaluationRequest(questions=labelled, overrides=each.model_dump()),
                advance,
            )
            for each in (earlier, changed)
        )
    outcome = regression.check(labelled, before, after)
    if as_json:
        print_json(outcome)
    else:
        measures = {"nDCG@10": outcome.ranking, "Right on `answerable`": outcome.abstention}
        for measure, each in measures.items():
            if each:
                change = f"{each.before:.3f} to {each.after:.3f} (p = {each.p_value:.3f})"
                say(f"{measure}: {change}", bold=True)
                print_comparison(each.model_copy(update={"wins": []}), None)
        if before.verdicts and after.verdicts:
            for figure in ("served", "wrong"):
                old, new = (getattr(each.verdicts, figure) for each in (before, after))
                if old and new:
                    say(f"{figure.capitalize()}: {old.value:.3f} to {new.value:.3f}", bold=True)
        verdict = "No real regression." if outcome.passed else "The change is a regression."
        say(f"\n{verdict}", bold=True)
    if not outcome.passed:
        raise typer.Exit(1)


def _file(name: str, owner_if_new: str | None = None) -> ProfileFile:
    return ProfileFile.named(Settings().config_dir, name, owner_if_new)


def _recorded_settings(file: ProfileFile) -> RankingSettings:
    """The file's settings. It fails if a hand edit is not in the change log yet."""
    return file.profile().settings if file.version else file.settings


def _earlier(file: ProfileFile, version: int | None) -> RankingSettings:
    if version is None:
        version = file.version if file.unrecorded() else max(1, file.version - 1)
    return file.settings_at(version)


def _proposed(path: Path) -> tuple[ProfileFile, Tuning, RankingSettings]:
    tuning = Tuning.model_validate_json(path.read_bytes())
    if tuning.proposal is None:
        raise InvalidRequest(f"{path} proposes nothing. {tuning.verdict}")
    file = _file(tuning.profile.name)
    if file.profile().version != tuning.profile.version:
        raise Conflict(
            f"the proposal was made for version {tuning.profile.version}, and {file.path} is at "
            f"{file.version}; run `twinrank tune` again"
        )
    return file, tuning, tuning.proposal


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InvalidRequest(f"{text!r} is not a setting and a value, such as fusion.k=30")
    with suppress(ValueError):
        return key, json.loads(value)
    return key, value


def _save(file: ProfileFile, as_json: bool) -> None:
    file.save()
    print_result(file.profile(), f"{file.path} is now at version {file.version}.", as_json)
