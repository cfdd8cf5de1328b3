"""Salt's half of one compile: the options to send, the answers to asks, and the result's place."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import salt
import salt.pillar
import salt.utils.json
import salt.utils.path
import salt.version
import yaml
from salt.utils.decorators.jinja import JinjaFilter, JinjaGlobal, JinjaTest

from . import jobs, shape, wire

_SALT_FOLDER = os.path.dirname(salt.__file__) + os.sep


def _listing_skips_folders() -> bool:
    """Say whether file_ignore_glob and file_ignore_regex have any effect on a pillar."""
    walk = salt.utils.path.os_walk(_SALT_FOLDER)
    next(walk)[1].clear()
    return next(walk, None) is None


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
    "providers",
    "renderer",
    "renderer_blacklist",
    "renderer_whitelist",
    "state_top",
    "use_yamlloader_old",
    "whitelist_modules",
    "ext_pillar_first",
    # Only later releases of each line order a pillar's environments by it.
    *{"env_order"}.intersection(salt.pillar.Pillar.render_pillar.__code__.co_consts),
    *(("file_ignore_glob", "file_ignore_regex") if _listing_skips_folders() else ()),
)
_RELEASE = list(salt.version.__version_info__[:2])
# The json renderer prefers ujson or yajl, which differ from Python's module.
_OTHER_JSON = [] if salt.utils.json.import_json().__name__ == "json" else ["json"]
_JINJA_TABLES = (
    JinjaFilter.salt_jinja_filters,
    JinjaTest.salt_jinja_tests,
    JinjaGlobal.salt_jinja_globals,
)
_jinja_seen: list[Any] = [None, []]


class Request:
    """One run of the ext_pillar, within `job`, the salt.pillar.Pillar that called it."""

    def __init__(self, pillar: dict[Any, Any], job: Any) -> None:
        self._pillar = pillar
        self._job = job
        self._answers: Any = None
        # The values that travel as stand-ins, for wire.pack and wire.unpack.
        self.opaque: list[Any] = []

    def options(self) -> bytes:
        """All that the daemon needs to know of the master, and of what the minion asked for."""
        job = self._job
        opts = job.opts
        # Salt 3008's options are slow to read, but hold the master's as a plain dict too.
        read = dict.get if dict.__contains__(opts, "renderer") else type(opts).get
        sent = {name: value for name in _OPTIONS if (value := read(opts, name))}
        sent["pillarenv"] = opts.get("pillarenv")
        sent["saltenv"] = opts.get("saltenv")
        sent["asked_saltenv"] = job.saltenv
        sent["release"] = _RELEASE
        sent["has_pillar_data"] = hasattr(job, "pillar_data")
        sent["neighbours"] = _neighbours(opts)
        sent["site"] = [
            _site_modules(job.functions),
            _site_modules(job.rend._dict) + _OTHER_JSON,
            _site_modules(job.matchers),
            site_jinja_names(),
        ]
        # Some releases give execution modules the master's ID, and others the minion's.
        if (module_id := job.functions.opts.get("id")) != job.minion_id:
            sent["module_id"] = module_id
        if jobs.MODULES_SEE_SO_FAR:
            sent["modules_see_so_far"] = True
        if not yaml.__with_libyaml__:
            sent["yaml_without_libyaml"] = True
        if job.pillar_override:
            sent["override"] = job.pillar_override
        if "pillar" in sent:
            sent["pillar_shape"] = shape.of(sent["pillar"])
        if "ext_pillar_first" in sent or "decrypt_pillar" in sent or sent["neighbours"][1]:
            sent["so_far_shape"] = shape.of(self._pillar)
        return wire.pack(sent, self.opaque)

    def answer(self, op: str, args: dict[str, Any]) -> Any:
        """Do one piece of work for the daemon."""
        if self._answers is None:
            from .answers import Answers  # Most workers never need it.

            self._answers = Answers(self._job, self._pillar, site_jinja_names)
        return self._answers.answer(op, args)

    def place(self, result: dict[Any, Any], twins: Any = ()) -> dict[Any, Any]:
        """Make result the pillar that Salt holds, and give what the ext_pillar must return.

        Salt merges what is returned, which would apply its strategy a second time.
        """
        for paths in twins:
            shape.join(result, paths)
        job, pillar = self._job, self._pillar
        if pillar is job.pillar_override:
            # With ext_pillar_first, Salt starts from its empty override, which must stay empty.
            job.pillar_override = {}
        pillar.clear()
        pillar.update(result)
        # With an override, Salt 3008 keeps a second dict, which later modules read as __pillar__.
        held = getattr(job, "pillar_data", pillar)
        if held is not pillar and not job.opts.get("ext_pillar_first"):
            held.clear()
            held.update(result)
        return {}

    def close(self) -> None:
        """Let go of what the hand-backs opened."""
        if self._answers is not None:
            self._answers.close()


def _neighbours(opts: Mapping[str, Any]) -> list[int]:
    """Count the ext_pillars that run before pillard, and after it."""
    runs = opts["ext_pillar"]
    if len(runs) == 1:
        return [0, 0]
    excluded = opts.get("exclude_ext_pillar") or ()
    names = [name for run in runs if isinstance(run, dict) for name in run if name not in excluded]
    before = names.index("pillard")
    return [before, len(names) - before - 1]


def _site_modules(loader: Any) -> list[str]:
    """Name the modules that a loader has from the site. It lists them ahead of Salt's own."""
    names = []
    for name, entry in loader.file_mapping.items():
        if entry[0].startswith(_SALT_FOLDER):
            break
        names.append(name)
    return names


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
