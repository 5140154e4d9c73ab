"""One request to the configured endpoint, through the official client."""

from enum import Enum, auto
from typing import Any

import msgspec

from ls_bridge.errors import InputError

_MOST_TOKENS = 2048  # the answer is short, but a reasoning model's thoughts count too
_HEADERS = {"accept", "accept-encoding", "connection", "content-length", "content-type", "host", "user-agent"}
_HEADERS |= {"x-stainless-raw-response"}  # the client's note to itself


class Trouble(Enum):
    SETUP = auto()
    """No request will work until someone mends the key, address, model or bill."""
    BUSY = auto()
    """No request works at present."""
    FAILED = auto()
    """The server failed, perhaps on this text alone."""
    UNUSABLE = auto()
    """This request was refused, or its reply makes no sense."""


class EndpointError(Exception):
    def __init__(self, trouble: Trouble, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.trouble = trouble
        self.retry_after = retry_after


class _Message(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Message


class _Completion(msgspec.Struct):
    choices: list[_Choice]


class Endpoint:
    def __init__(self, url: str, key: str = "", timeout: float = 60) -> None:
        import openai

        self._url, self._key, self._timeout = url, key.strip(), timeout
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("LABELPROOF_LLM_API_KEY holds a character that no key has. Copy the key again.")
        self._unsupported: set[str] = set()
        http = openai.DefaultHttpxClient(
            follow_redirects=False,
            trust_env=url.lower().startswith("https:"),  # a proxy could read plain HTTP
            event_hooks={"request": [self._set_headers]},
        )
        # Retries are the labeller's, which counts them against the cap.
        self._client = openai.OpenAI(base_url=url, api_key="unused", timeout=timeout, max_retries=0, http_client=http)

    def _set_headers(self, request: Any) -> None:
        """The client adds what it finds in OPENAI_* variables, and those were meant for another endpoint."""
        for name in set(request.headers) - _HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    def ask(self, request: dict[str, Any]) -> str:
        """The reply's text, or an EndpointError."""
        import openai

        request = request | {"max_completion_tokens": _MOST_TOKENS}
        try:
            body = self._client.chat.completions.with_raw_response.create(
                **{name: value for name, value in request.items() if name not in self._unsupported}
            ).content
            return msgspec.json.decode(body, type=_Completion).choices[0].message.content or ""
        except openai.APITimeoutError:
            slow = f"{self._url} gave no reply in {self._timeout:g} s. If it is that slow, raise `llm_timeout`."
            raise EndpointError(Trouble.FAILED, slow) from None
        except openai.APIConnectionError:
            raise EndpointError(
                Trouble.BUSY, f"{self._url} can't be reached. Check `llm_url`, and that it runs."
            ) from None
        except openai.APIStatusError as error:
            raise self._refusal(error) from None
        except (msgspec.DecodeError, IndexError, UnicodeError):
            strange = f"{self._url} did not reply with a chat completion. `llm_url` usually ends in /v1."
            raise EndpointError(Trouble.UNUSABLE, strange) from None

    def _refusal(self, error: Any) -> EndpointError:
        status = error.status_code
        if status in (401, 403):  # such replies often quote part of the key
            return EndpointError(Trouble.SETUP, f"{self._url} refused access ({status}). Check LABELPROOF_LLM_API_KEY.")
        detail = str(error.body.get("message", "") if isinstance(error.body, dict) else error.body or "")
        detail = " ".join((detail.replace(self._key, "…") if self._key else detail).split())[:200]
        said = f"{self._url} answered {status}" + (f": {detail.rstrip('.')}." if detail else ".")
        if status == 402 or error.code == "insufficient_quota":
            return EndpointError(Trouble.SETUP, f"{said} Check the account's credit.")
        if status < 400 or status in (404, 405):
            return EndpointError(Trouble.SETUP, f"{said} Check `llm_model`, and `llm_url`, which usually ends in /v1.")
        if status in (400, 422) and (names := {"temperature", "max_completion_tokens"} & {error.param}):
            self._unsupported |= names  # reasoning models take no temperature
            return EndpointError(Trouble.FAILED, said)
        if status in (429, 503):
            wait = error.response.headers.get("retry-after", "")
            return EndpointError(Trouble.BUSY, said, float(wait) if wait.replace(".", "", 1).isdecimal() else 0)
        return EndpointError(Trouble.FAILED if status >= 500 or status in (408, 409) else Trouble.UNUSABLE, said)

    def close(self) -> None:
        self._client.close()
