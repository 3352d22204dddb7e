"""Settings, from a TOML file and the environment. config/node.toml explains every key."""

import ipaddress
import os
import re
import tomllib
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from emphysema_node.analysis.measures import catalog
from emphysema_node.analysis.method import PERCENTILE_RANGE, STANDARD_PERCENTILE, THRESHOLD_RANGE_HU, Method

if TYPE_CHECKING:
    from emphysema_node.cohort.knowledge import Knowledge

PREFIX = "EMPHYSEMA_"
# Names a settings file beneath the user's own. The container image sets its addresses and data folder this way.
DEFAULTS = f"{PREFIX}DEFAULTS"
MOST_SETTINGS_BYTES = 2**20


class BadSettings(Exception):
    """The message names each key that is wrong."""


def _ae_title(text: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", text.strip()):
        raise ValueError("an AE title is 1 to 16 ASCII characters, without a backslash")
    return text.strip()


def _host(text: str) -> str:
    if "/" in text or ":" in text or re.fullmatch(r"[\d.]+", text):
        ipaddress.ip_network(text, strict=False)
    elif not re.fullmatch(r"[\w.-]{1,253}", text, re.ASCII):
        raise ValueError("give an address, a CIDR range or a host name")
    return text


def _beside_settings(path: Path, info: ValidationInfo) -> Path:
    """So that every command finds the same folder, wherever it is run from."""
    return Path((info.context or {}).get("folder", "."), path.expanduser()).resolve()


def _readable(path: Path) -> Path:
    if not (path.is_file() and os.access(path, os.R_OK)):
        raise ValueError(f"{path} is not a readable file")
    return path


AeTitle = Annotated[str, AfterValidator(_ae_title)]
Host = Annotated[str, AfterValidator(_host)]
Port = Annotated[int, Field(ge=1, le=65535)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Duration = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Location = Annotated[Path, AfterValidator(_beside_settings)]
File = Annotated[Location, AfterValidator(_readable)]
Threshold = Annotated[int, Field(ge=THRESHOLD_RANGE_HU[0], le=THRESHOLD_RANGE_HU[1])]
Percentile = Annotated[int, Field(ge=PERCENTILE_RANGE[0], le=PERCENTILE_RANGE[1])]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True, str_strip_whitespace=True)


class Node(Section):
    ae_title: AeTitle = "EMPHYSEMA"
    host: Host = "127.0.0.1"
    port: Port = 11112
    data_dir: Location = Path("data")
    database_url: SecretStr | None = None
    settle_seconds: Duration = 1.0
    quiet_seconds: Positive = 60.0
    workers: Annotated[int, Field(ge=1, le=256)] | None = None
    warm_up: bool = True
    worker_memory_mb: Positive | None = None
    analysis_timeout_seconds: Positive = 900.0
    takeover_seconds: Positive = 30.0
    min_free_mb: Duration | None = None

    @field_validator("database_url")
    @classmethod
    def _postgresql(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.match(r"postgres(ql)?(\+psycopg)?://", url.get_secret_value()):
            raise ValueError("give a postgresql:// URL, or leave it out for SQLite")
        return url or None


class Web(Section):
    host: Host = "127.0.0.1"
    port: Port = 8080
    password: Annotated[SecretStr, Field(min_length=8)] | None = None
    names: tuple[str, ...] = ()

    @field_validator("password")
    @classmethod
    def _ascii(cls, password: SecretStr | None) -> SecretStr | None:
        if password and not password.get_secret_value().isascii():
            raise ValueError("use ASCII characters only, since browsers differ in how they send others")
        return password


class Tls(Section):
    listen: bool = False
    certificate: File | None = None
    key: File | None = None
    trusted: File | None = None
    require_client_certificate: bool = False

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.listen and not self.certificate:
            raise ValueError("listen needs certificate")
        if self.require_client_certificate and not (self.listen and self.trusted):
            raise ValueError("require_client_certificate needs listen and trusted")
        return self


class Peer(Section):
    ae_title: AeTitle
    host: Host
    port: Port | None = None
    tls: bool = False
    send_results_to: tuple[AeTitle, ...] | None = None
    fetch_priors: bool = False

    @property
    def destinations(self) -> tuple[str, ...]:
        return (self.ae_title,) if self.send_results_to is None else self.send_results_to

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if self.port is None and self.send_results_to is None:
            raise ValueError("give port, so that results can return to it, or send_results_to")
        if self.port is None and self.fetch_priors:
            raise ValueError("fetch_priors needs port; set it on the archive that this peer's results go to")
        if self.port is not None and "/" in self.host:
            raise ValueError("a peer with a port needs one host, not a range")
        return self


class Analysis(Section):
    normalize_noise: bool = True
    threshold_hu: Threshold | None = None
    percentile: Percentile = STANDARD_PERCENTILE
    extra_thresholds_hu: Annotated[tuple[Threshold, ...], Field(max_length=32)] = ()
    extra_percentiles: Annotated[tuple[Percentile, ...], Field(max_length=32)] = ()
    allow_lossy: bool = False

    @property
    def method(self) -> Method:
        return Method(**self.model_dump())


class Selection(Section):
    series: Literal["best", "all"] = "best"
    description_contains: tuple[str, ...] = ()
    description_lacks: tuple[str, ...] = ()
    kernel_contains: tuple[str, ...] = ()
    min_thickness_mm: Duration = 0.0
    max_thickness_mm: Positive = 10.0


class Retention(Section):
    images_hours: Duration = 24.0
    unscored_images_hours: Duration = 168.0
    results_hours: Duration = 168.0


class Reports(Section):
    summary_image: bool = True
    pdf: bool = True
    refusal_notice: bool = True


class Change(Section):
    limits: dict[str, Positive] = Field(default_factory=dict)
    limits_source: Annotated[str, Field(max_length=200)] = ""

    @model_validator(mode="after")
    def _known_and_sourced(self) -> Self:
        known = {item.key for item in catalog.COHORT_COLUMNS.values()}
        if unknown := [key for key in self.limits if key not in known and not catalog.density_of(key)]:
            raise ValueError(f"limits: {unknown[0]} is none of {', '.join(sorted(known))}")
        if self.limits and not self.limits_source:
            raise ValueError("limits needs limits_source, since each report says where its limits come from")
        return self


class Models(Section):
    files: tuple[File, ...] = ()


class Settings(Section):
    node: Node = Field(default_factory=dict)  # type: ignore[assignment]
    web: Web = Web()
    tls: Tls = Tls()
    analysis: Analysis = Analysis()
    selection: Selection = Selection()
    retention: Retention = Retention()
    reports: Reports = Reports()
    change: Change = Change()
    models: Models = Models()
    peers: tuple[Peer, ...] = ()

    @model_validator(mode="after")
    def _destinations_exist(self) -> Self:
        reachable = [peer.ae_title for peer in self.peers if peer.port]
        if len(set(reachable)) < len(reachable):
            raise ValueError("peers: two peers with a port share an ae_title")
        for number, peer in enumerate(self.peers):
            if unknown := set(peer.destinations) - set(reachable):
                raise ValueError(f"peers[{number}].send_results_to: no peer with a port is called {min(unknown)}")
        return self

    @property
    def destinations(self) -> dict[str, Peer]:
        return {peer.ae_title: peer for peer in self.peers if peer.port}

    @cached_property
    def knowledge(self) -> Knowledge:
        """The site's limits and models. Raises `BadSettings`."""
        from emphysema_node.cohort.change import Yardstick
        from emphysema_node.cohort.knowledge import Knowledge
        from emphysema_node.cohort.models import BadModel, InspirationModel, load_model

        try:
            models = [load_model(path) for path in self.models.files]
        except BadModel as error:
            raise BadSettings(f"models.files: {error}") from None
        if len(breath := [model for model in models if isinstance(model, InspirationModel)]) > 1:
            raise BadSettings("models.files: only one inspiration model can be used")
        yardstick = Yardstick(next(iter(breath), None), self.change.limits, self.change.limits_source)
        return Knowledge((), yardstick, tuple(model for model in models if not isinstance(model, InspirationModel)))


class _Environment(BaseSettings, Settings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_nested_delimiter="__", env_ignore_empty=True)


def load_settings(path: Path | None) -> Settings:
    """The environment wins over the file. Raises `BadSettings`."""
    written = _overlaid(*(_read(Path(file)) if file else {} for file in (os.environ.get(DEFAULTS), path)))
    for name in os.environ:
        section, nested, _ = name.removeprefix(PREFIX).lower().partition("__")
        if name.startswith(PREFIX) and nested and section not in set(Settings.model_fields) - {"peers"}:
            raise BadSettings(f"{name}: unknown key. Peers are given as a JSON list in {PREFIX}PEERS.")
    try:
        written = _overlaid(written, EnvSettingsSource(_Environment)())
        return Settings.model_validate(written, context={"folder": path.parent if path else "."})
    except SettingsError as error:
        raise BadSettings(f"{error}: give it as JSON") from None
    except ValidationError as error:
        raise BadSettings(
            "\n".join(_explain(fault["loc"], fault["type"], fault["msg"]) for fault in error.errors())
        ) from None


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MOST_SETTINGS_BYTES:
            raise ValueError("it is larger than 1 MiB")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise BadSettings(f"{path} cannot be read as UTF-8 TOML: {error}") from None


def _overlaid(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    tables = [name for name in over if isinstance(over[name], dict) and isinstance(under.get(name), dict)]
    return under | over | {name: under[name] | over[name] for name in tables}


def _explain(place: tuple[int | str, ...], kind: str, message: str) -> str:
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
    problem = "unknown key" if kind == "extra_forbidden" else message.removeprefix("Value error, ")
    return f"{key}: {problem}" if key else problem
