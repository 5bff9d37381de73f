"""Who may use the built-in server: the checks of a request's host and of its API key."""

import re
import secrets
from urllib.parse import unquote

from starlette.requests import Request

from kformer.serving.rest import Refusal

_NAME_WITHOUT_A_DOT = r"[^.]*"
_ADDRESS = r"[\d.]+|\[.*]"
_UNDER_LOCALHOST = r".*\.localhost"
_PORT = r"(?::\d+)?"
_OWN_HOST = re.compile(f"(?i)(?:{_NAME_WITHOUT_A_DOT}|{_ADDRESS}|{_UNDER_LOCALHOST}){_PORT}")
"""A host that no other site can have."""

_BEARER = re.compile("(?i)^bearer +")
_KEY_IN_QUERY = re.compile(rb"(?:^|&)api_key=([^&]+)")
_WRONG_KEY = "Invalid API key"


class Access:
    """Decides who is answered.

    With no `key`, a server that `is_local` answers only to this machine's own names, so that the
    pages of other sites cannot read it.
    """

    def __init__(self, key: str | None, is_local: bool) -> None:
        self._key = key or ""
        self._is_local = is_local

    @property
    def needs_key(self) -> bool:
        """Whether the server was started with an API key."""
        return bool(self._key)

    def check_host(self, request: Request) -> None:
        """Refuse a request that may come from another site's page."""
        if self.needs_key or not self._is_local:
            return
        if not _OWN_HOST.fullmatch(request.headers.get("host", "")):
            advice = "start it with --api-key for others"
            raise Refusal(400, f"This server answers only to this machine's names; {advice}.")

    def admits_head(self, request: Request) -> bool:
        """Return whether the address and the headers are enough to admit a request.

        They are not if they hold no key, and a wrong key is refused. The body is not touched.
        """
        if not self.needs_key:
            return True
        given = self._key_in_query(request) or _key_in_header(request)
        if given and not self._is_key(given):
            raise Refusal(403, _WRONG_KEY)
        return bool(given)

    def check_head(self, request: Request) -> None:
        """Refuse a request that lacks the key in its address and its headers."""
        if not self.admits_head(request):
            raise Refusal(
                401, "This server needs its API key, as a Bearer token or as api_key in the query."
            )

    def check_field(self, given: object) -> None:
        """Refuse a request whose field `api_key` is not the key, with LibreTranslate's statuses."""
        if not given:
            raise Refusal(400, "This server needs its API key, as api_key or as a Bearer token.")
        if not (isinstance(given, str | int) and self._is_key(str(given))):
            raise Refusal(403, _WRONG_KEY)

    def _is_key(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="backslashreplace"), self._key.encode())

    def _key_in_query(self, request: Request) -> str:
        """Return the query's key without decoding the rest, which may be a long text.

        A key has no spaces, so a `+` stands for itself.
        """
        found = _KEY_IN_QUERY.search(request.scope["query_string"])
        if not found:
            return ""
        enough_to_be_wrong = len("%00") * (len(self._key) + 1)
        return unquote(found[1][:enough_to_be_wrong].decode("latin-1"))


def _key_in_header(request: Request) -> str:
    """Return the key in `Authorization`. Another scheme, such as `Basic`, is meant for a proxy."""
    given = _BEARER.sub("", request.headers.get("authorization", ""))
    return "" if " " in given else given
