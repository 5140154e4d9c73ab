"""Who may call us."""

import hmac
import ipaddress
import re
from dataclasses import dataclass, field

from backend.data_folder import DataFolder
from backend.settings import Settings

LOGIN_NAME = "labelproof"
"""Label Studio wants a user name with a password. Any is accepted."""

PROBE_PATH = "/probe"
PROBE_REACHED = "labelproof was reached"

_WEBHOOK_TOKEN = re.compile(r"Bearer labelproof\.(\d{1,18})\.[0-9a-f]{64}")


@dataclass(frozen=True, slots=True)
class Access:
    password: str | None = field(repr=False)
    """None only on loopback."""
    webhook_secret: str = field(repr=False)

    def accepts(self, password: str | None) -> bool:
        return self.password is None or hmac.compare_digest((password or "").encode(), self.password.encode())

    def webhook_authorization(self, project_id: int) -> str:
        """Every Label Studio user can read a webhook's headers, so this token can only wake one project."""
        signature = hmac.new(self.webhook_secret.encode(), str(project_id).encode(), "sha256").hexdigest()
        return f"Bearer labelproof.{project_id}.{signature}"

    def webhook_project(self, authorization: str) -> int | None:
        """The project that a genuine webhook token names."""
        match = _WEBHOOK_TOKEN.fullmatch(authorization)
        if match and hmac.compare_digest(authorization.encode(), self.webhook_authorization(int(match[1])).encode()):
            return int(match[1])
        return None


def is_webhook_token(authorization: str) -> bool:
    return _WEBHOOK_TOKEN.fullmatch(authorization) is not None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def needs_password(settings: Settings) -> bool:
    """Among several machines always, since a worker can't know where the others listen."""
    return bool(settings.password or settings.redis_url) or not is_loopback(settings.host)


def access_for(settings: Settings, folder: DataFolder) -> Access:
    """A password is made if one is needed and none is set."""
    password = (settings.password or folder.secret(folder.password.name)) if needs_password(settings) else None
    return Access(password, folder.secret("webhook-secret"))
