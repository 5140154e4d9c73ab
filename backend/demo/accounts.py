"""Accounts on a Label Studio that we started, used through its web forms as a browser would."""

import httpx

from backend.demo.label_studio import PASSWORD


def log_in(url: str, email: str) -> httpx.Client:
    """A session of an existing account."""
    return _submit(url, "/user/login/", email)


def sign_up(url: str, email: str) -> httpx.Client:
    """A session of a new account."""
    return _submit(url, "/user/signup/", email)


def personal_access_token(session: httpx.Client) -> str:
    """Make the account's token. Label Studio gives only one."""
    return str(session.post("/api/token/").raise_for_status().json()["token"])


def _submit(url: str, form: str, email: str) -> httpx.Client:
    session = httpx.Client(base_url=url, timeout=300, trust_env=False, headers={"Connection": "close"})
    session.get(form)
    fields = {"email": email, "password": PASSWORD, "csrfmiddlewaretoken": session.cookies["csrftoken"]}
    session.post(form, data={**fields, "persist_session": "on", "how_find_us": "Other", "elaborate": "demo"})
    session.get("/api/current-user/whoami").raise_for_status()
    return session
