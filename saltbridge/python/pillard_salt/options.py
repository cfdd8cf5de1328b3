"""What the daemon needs to know of the master, and of the request's own options."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING, Any

import salt.utils.dateutils
import salt.utils.json
import salt.version
import yaml
from salt.utils.decorators.jinja import JinjaFilter, JinjaGlobal, JinjaTest

from . import shape

if TYPE_CHECKING:
    from .request import Request

# The master's options that bear on a pillar. The daemon knows Salt's defaults.
_OPTIONS = (
    "allow_undefined",
    "decrypt_pillar",
    "decrypt_pillar_default",
    "decrypt_pillar_delimiter",
    "decrypt_pillar_renderers",
    "disable_matchers",
    "disable_modules",
    "disable_renders",
    "jinja_env",
    "jinja_lstrip_blocks",
    "jinja_sls_env",
    "jinja_trim_blocks",
    "nodegroups",
    "pillar",
    "pillar_includes_override_sls",
    "pillar_merge_lists",
    "pillar_raise_on_missing",
    "pillar_source_merging_strategy",
    "pillarenv_from_saltenv",
    "providers",
    "renderer",
    "renderer_blacklist",
    "renderer_whitelist",
    "state_top",
    "use_yamlloader_old",
    "whitelist_modules",
    "ext_pillar_first",
)
_PLATFORM = {
    "release": list(salt.version.__version_info__[:2]),
    "python": list(sys.version_info[:3]),
    "timelib": salt.utils.dateutils.HAS_TIMELIB,
    "utc": time.tzname == ("UTC", "UTC"),
    "yaml_without_libyaml": not yaml.__with_libyaml__,
}
# The json renderer prefers ujson or yajl, which differ from Python's module.
_OTHER_JSON = [] if salt.utils.json.import_json().__name__ == "json" else ["json"]
_JINJA_TABLES = (
    JinjaFilter.salt_jinja_filters,
    JinjaTest.salt_jinja_tests,
    JinjaGlobal.salt_jinja_globals,
)
_jinja_seen: list[Any] = [None, []]


def of(
    request: Request, so_far: Any = None, neighbours: Any = (0, 0), files_only: bool = False
) -> dict[str, Any]:
    """Return the options to send. One that is false or empty is left out."""
    opts, site = request.opts, request.site
    names = [*_OPTIONS]
    names += ["env_order"] if site.orders_envs else []
    names += ["file_ignore_glob", "file_ignore_regex"] if site.ignores_files else []
    modules, renderers, matchers = site.modules
    every = {
        **{name: opts.get(name) for name in names},
        **_PLATFORM,
        "has_pillar_data": site.has_pillar_data,
        "modules_see_so_far": site.modules_see_so_far and not site.has_pillar_data,
        "site": [modules, renderers + _OTHER_JSON, matchers, site_jinja_names()],
        "override": request.override,
        "files_only": files_only,
    }
    sent = {name: value for name, value in every.items() if value}
    sent["pillarenv"] = request.env
    sent["saltenv"] = opts.get("saltenv") if request.saltenv is None else request.saltenv
    sent["asked_saltenv"] = request.saltenv
    sent["neighbours"] = list(neighbours)
    if site.modules_get_master_id:
        sent["module_id"] = opts.get("id")
    if "pillar" in sent:
        sent["pillar_shape"] = shape.of(sent["pillar"])
    if so_far and (request.first or "decrypt_pillar" in sent or neighbours[1]):
        sent["so_far_shape"] = shape.of(so_far)
    return sent


def site_jinja_names() -> list[str]:
    """Name the filters, tests and globals that the site's modules have given Jinja so far."""
    functions = [list(table.values()) for table in _JINJA_TABLES]
    if functions != _jinja_seen[0]:
        _jinja_seen[:] = (
            functions,
            [name for table in _JINJA_TABLES for name, f in table.items() if not _is_salts(f)],
        )
    names: list[str] = _jinja_seen[1]
    return names


def _is_salts(function: Any) -> bool:
    module = getattr(function, "__module__", None) or ""
    return module.startswith("salt.") and not module.startswith("salt.loaded.ext")
