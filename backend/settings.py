"""Settings: flags, then the environment, then `labelproof.toml`."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct, field
from platformdirs import user_data_dir

from active_learning.rules.definitions import TextRule
from ls_bridge.errors import InputError

SETTINGS_FILE = Path("labelproof.toml")
ENVIRONMENT = {
    "label_studio_url": "LABEL_STUDIO_URL",
    "label_studio_public_url": "LABEL_STUDIO_PUBLIC_URL",
    "api_key": "LABEL_STUDIO_API_KEY",
    "data_dir": "LABELPROOF_DATA_DIR",
    "host": "LABELPROOF_HOST",
    "port": "LABELPROOF_PORT",
    "backend_url": "LABELPROOF_BACKEND_URL",
    "password": "LABELPROOF_PASSWORD",
    "dashboard_password": "LABELPROOF_DASHBOARD_PASSWORD",
    "encoder": "LABELPROOF_ENCODER",
    "llm_url": "LABELPROOF_LLM_URL",
    "database_url": "LABELPROOF_DATABASE_URL",
    "redis_url": "LABELPROOF_REDIS_URL",
}
LLM_KEY_VARIABLE = "LABELPROOF_LLM_API_KEY"

Share = Annotated[float, Meta(ge=0, le=0.45)]


class Choices(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The settings that `labelproof set` and the dashboard can change while a project runs."""

    canary_rate: Annotated[float, Meta(ge=0, le=0.2)] = 0
    reviewers: tuple[str, ...] = ()
    third_opinion: bool = False
    unclear_label: str = "unclear"
    hourly_rate: Annotated[float, Meta(ge=0, le=1e9)] = 0
    columns: bool = True


class ProjectSettings(Choices, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What each project may set for itself, in a `[project.N]` table."""

    uncertainty: Literal["margin", "entropy", "least_confidence"] = "margin"
    random_share: Share = 0.1
    audit_share: Share = 0.1
    retrain_every: Annotated[int, Meta(ge=1, le=500)] = 10
    active_minutes: Annotated[float, Meta(gt=0, le=10_080)] = 30
    reserve_minutes: Annotated[float, Meta(ge=0, le=1440)] = 60
    show_names: bool = False
    image_encoder: str = "facebook/dinov2-small"
    detector: str = "facebook/detr-resnet-50"
    upstream: str = ""
    upstream_tasks: Annotated[int, Meta(ge=100, le=10**9)] = 1000
    rules: tuple[TextRule, ...] = ()
    rules_file: str = ""
    llm_model: str = ""
    llm_guidelines: str = ""
    llm_max_requests: Annotated[int, Meta(ge=0, le=10**9)] = 2000


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    label_studio_url: str = "http://localhost:8080"
    label_studio_public_url: str = ""
    api_key: str = ""
    data_dir: str = field(default_factory=lambda: user_data_dir("labelproof"))
    database_url: str = ""
    redis_url: str = ""
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65535)] = 9090
    backend_url: str = ""
    password: str = ""
    dashboard_password: str = ""
    encoder: str = "Xenova/all-MiniLM-L6-v2"
    llm_url: str = ""
    llm_timeout: Annotated[float, Meta(gt=0, le=3600)] = 60
    llm_at_once: Annotated[int, Meta(ge=1, le=64)] = 4
    allowed_hosts: tuple[str, ...] = ()
    defaults: ProjectSettings = ProjectSettings()
    project: dict[int, ProjectSettings] = {}

    def __repr__(self) -> str:
        return "Settings(…)"  # it holds secrets

    @property
    def folder(self) -> Path:
        return Path(self.data_dir).expanduser().resolve()

    @property
    def listening_url(self) -> str:
        """The backend's address as seen from its own machine."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    def of_project(self, project_id: int) -> ProjectSettings:
        return self.project.get(project_id, self.defaults)


def load_settings(**flags: object) -> Settings:
    """Gather the settings. A flag that is None was not given."""
    values = _read_file()
    if misplaced := sorted(values.keys() & set(ProjectSettings.__struct_fields__)):
        raise InputError(f"In {SETTINGS_FILE}, `{misplaced[0]}` belongs under [defaults] or [project.N].")
    if isinstance(defaults := values.get("defaults", {}), dict) and isinstance(values.get("project"), dict):
        values["project"] = {
            number: defaults | table if isinstance(table, dict) else table
            for number, table in values["project"].items()
        }
    values |= {name: os.environ[variable] for name, variable in ENVIRONMENT.items() if os.environ.get(variable)}
    values |= {name: str(value) for name, value in flags.items() if value is not None}
    try:
        settings = msgspec.convert(values, Settings, strict=False, str_keys=True)
    except msgspec.ValidationError as error:
        raise InputError(f"A setting in {SETTINGS_FILE}, the environment or a flag is wrong: {error}") from error
    _check_address("LABEL_STUDIO_URL", settings.label_studio_url)
    if settings.label_studio_public_url:
        _check_address("LABEL_STUDIO_PUBLIC_URL", settings.label_studio_public_url)
    if settings.backend_url:
        _check_address("The backend's address", settings.backend_url)
    if settings.llm_url:
        _check_address("`llm_url`", settings.llm_url)
    for own in (settings.defaults, *settings.project.values()):
        if own.upstream:
            _check_address("`upstream`", own.upstream, may_log_in=True)
    if wrong := next((host for host in settings.allowed_hosts if "/" in host or "*" in host), None):
        raise InputError(f'`allowed_hosts` lists hosts, such as "files.internal" or "10.0.0.5:9000", not {wrong!r}.')
    return settings


def _read_file() -> dict[str, Any]:
    try:
        return tomllib.loads(SETTINGS_FILE.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        hint = ". Put a pattern or Windows path in single quotes." if "Unescaped" in str(error) else ""
        raise InputError(f"{SETTINGS_FILE} can't be read: {error}{hint}") from error


def _check_address(name: str, address: str, *, may_log_in: bool = False) -> None:
    try:
        parts = urlsplit(address)
        usable = (
            parts.scheme in ("http", "https")
            and parts.hostname
            and parts.port != 0
            and (may_log_in or not parts.username)
        )
    except ValueError:
        usable = False
    if not usable:
        raise InputError(
            f"{name} must look like http://host:8080 or https://host{'' if may_log_in else ', with no login in it'}."
        )
