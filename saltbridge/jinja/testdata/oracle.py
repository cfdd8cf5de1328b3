"""Renders a case with Salt's own Jinja set-up, as a pillar file under the root given."""

import logging
import resource
import signal
import sys
import warnings

import salt.config
import salt.fileclient
import salt.utils.templates
import salt.version

logging.disable(logging.CRITICAL)
warnings.simplefilter("ignore")

# A case that Go rejected early may go on to ask for anything.
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
signal.signal(signal.SIGVTALRM, lambda *_: 1 / 0)

ROOT = sys.argv[1]
OPTS = dict(
    salt.config.DEFAULT_MINION_OPTS,
    file_client="local",
    cachedir=sys.argv[2],
    file_roots={"base": [ROOT]},
    pillar_roots={"base": [ROOT]},
)
CLIENT = salt.fileclient.PillarClient(OPTS)


def answer(case):
    if case == "release":
        return [*salt.version.__version_info__[:2], *sys.version_info[:3]]
    signal.setitimer(signal.ITIMER_VIRTUAL, 5)
    result = salt.utils.templates.JINJA(
        case["template"],
        from_str=True,
        to_str=True,
        context=case["vars"],
        tmplpath=ROOT + "/app/init.sls",
        opts=dict(OPTS, jinja_sls_env=case["options"], allow_undefined=case["lenient"]),
        saltenv="base",
        sls="app",
        fileclient=CLIENT,
        _pillar_rend=True,
    )
    if not result["result"]:
        raise ValueError(result["data"])
    return result["data"]
