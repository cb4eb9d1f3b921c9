"""Who may have a search judged, since that sends text to another server and costs money."""

from collections.abc import Iterable

from twinrank.auth.caller import Action, Caller
from twinrank.domain.errors import Conflict, Forbidden, InvalidRequest
from twinrank.domain.profiles import JudgeSettings, Profile
from twinrank.models.chat import ChatModel
from twinrank.settings import ChatEndpoint

_NO_ENDPOINT = "this server has no endpoint for it; set TWINRANK_JUDGE, or turn judge.enabled off"


class JudgeAccess:
    def __init__(self, endpoint: ChatEndpoint | None) -> None:
        self._model = ChatModel(endpoint) if endpoint else None

    def require_endpoint(self, profiles: Iterable[Profile]) -> None:
        for profile in profiles:
            if profile.settings.judge.enabled and self._model is None:
                raise Conflict(f"the profile {profile.name} enables the judge, but {_NO_ENDPOINT}")

    def model_for(
        self, caller: Caller, wanted: JudgeSettings, named: Profile, own: Profile
    ) -> ChatModel:
        """`wanted` is the `named` profile's after overrides, and `own` is the collection's."""
        if not caller.may(Action.ADMINISTER):
            if wanted != named.settings.judge:
                raise Forbidden(
                    "overrides: only an admin key may turn the judge on or change its settings"
                )
            # Any key may name any profile, which must not be a way to send a collection out.
            if not own.settings.judge.enabled:
                raise Forbidden(
                    f"profile: {named.name} enables the judge and this collection's own profile "
                    "does not, so only an admin key may use it here"
                )
        if self._model is None:
            raise InvalidRequest(f"overrides: they enable the judge, but {_NO_ENDPOINT}")
        return self._model
