"""Finds the credentials, and the checks of host keys and certificates, that Salt fetches with."""

from __future__ import annotations

import contextlib
import netrc
import os
import pwd
import re
import shlex
import shutil
import subprocess
from typing import Any
from urllib.parse import unquote, urlsplit

import salt.utils.gitfs
from salt.utils.versions import Version

_LOGIN = re.compile(r"(https?://)[^/\s]*@", re.IGNORECASE)
_SCP_STYLE = re.compile(r"([^/:]+):(?!//)")
_CHECKING = {"false": "no", "no": "no", "accept-new": "accept-new"}


class Unsupported(Exception):
    """The daemon can't do what Salt does. The text says why, and holds no secret."""


def without_login(text: str) -> str:
    """Take the user and password out of an HTTP URL. A token may stand in either place."""
    return _LOGIN.sub(r"\1", text)


def of(remote: Any) -> dict[str, Any]:
    """Return the daemon's remotes.Access for one of Salt's parsed remotes."""
    if not shutil.which("git"):
        raise Unsupported("pillard fetches with the git program, which is not installed")
    url = remote.url
    if url == without_login(url):
        url = _run(["git", "ls-remote", "--get-url", "--", url]).strip() or url
    access: dict[str, Any] = {"url": without_login(remote.url), "fetch_url": without_login(url)}
    if scp := _SCP_STYLE.match(url):
        url = f"ssh://{scp[1]}"
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        raise Unsupported("its URL has a malformed host or port") from None
    if parts.scheme in ("http", "https"):
        access.update(_http(remote, parts, access["fetch_url"]))
    elif "ssh" in parts.scheme:
        access["ssh"] = _pygit2(remote, parts) if remote.provider == "pygit2" else _ssh(parts)
    elif parts.scheme not in ("file", "git") and not os.path.isabs(url):
        raise Unsupported(f"pillard can't fetch from {access['fetch_url']}")
    return access


def _run(command: list[str], text: str = "") -> str:
    """Return what a command prints, which is nothing if it finds nothing."""
    env = {**os.environ, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
    try:
        return subprocess.run(
            command,
            input=text,
            capture_output=True,
            text=True,
            check=False,
            cwd="/",
            env=env,
            timeout=30,
        ).stdout
    except subprocess.TimeoutExpired:
        raise Unsupported(f"{command[0]} does not answer") from None


def _read(*paths: str) -> list[str]:
    """Return the text of each file that exists. ssh takes ~ from the user database."""
    home, texts = pwd.getpwuid(os.geteuid()).pw_dir, []
    for path in paths:
        with (
            contextlib.suppress(FileNotFoundError, PermissionError),
            open(re.sub(r"^(~|%d)(?=/)", lambda _: home, path), errors="replace") as file,
        ):
            texts.append(file.read())
    return texts


def _http(remote: Any, parts: Any, url: str) -> dict[str, Any]:
    verify = f"http.sslVerify={bool(remote.ssl_verify)}"
    listed = _run(["git", "-c", verify, "config", "-z", "--get-urlmatch", "http", url])
    config = dict(item.partition("\n")[::2] for item in listed.split("\0"))
    if config.get("http.sslcert") or os.environ.get("GIT_SSL_CERT"):
        raise Unsupported("it needs a client certificate")
    if config.get("http.pinnedpubkey"):
        raise Unsupported("it checks a pinned public key")
    user, password = _login(remote, parts, url)
    authority = os.environ.get("GIT_SSL_CAINFO") or config.get("http.sslcainfo")
    if remote.provider == "pygit2":
        authority = authority or os.environ.get("SSL_CERT_FILE")
    unverified = config.get("http.sslverify", "").lower() in ("false", "no", "off", "0")
    proxy = getattr(remote, "proxy", "") or config.get("http.proxy")
    return {
        "user": user,
        "password": password,
        "headers": [header] if (header := config.get("http.extraheader")) else [],
        "proxy": proxy or _variable(f"{parts.scheme}_proxy") or _variable("all_proxy"),
        "no_proxy": _variable("no_proxy"),
        "ca": "".join(_read(os.path.expanduser(authority))) if authority else "",
        "skip_verify": unverified or "GIT_SSL_NO_VERIFY" in os.environ,
    }


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.upper(), "")


def _login(remote: Any, parts: Any, url: str) -> tuple[str, str]:
    if getattr(remote, "password", ""):
        return remote.user, remote.password
    user = unquote(parts.username or "")
    if parts.password is not None or remote.provider == "pygit2":
        return user, unquote(parts.password or "")
    with contextlib.suppress(OSError, netrc.NetrcParseError):
        found = netrc.netrc(os.path.expanduser("~/.netrc")).authenticators(parts.hostname)
        if found and user in ("", found[0]):
            return found[0], found[2] or ""
    question = f"url={url}\n" + (f"username={user}\n" if user else "")
    lines = _run(["git", "credential", "fill"], question).splitlines()
    filled = dict(line.partition("=")[::2] for line in lines)
    return filled.get("username", user), filled.get("password", "")


def _pygit2(remote: Any, parts: Any) -> dict[str, Any]:
    """libgit2 reads no ssh config, and checks host keys from its release 1.4.5."""
    checks = Version("1.4.5") <= salt.utils.gitfs.LIBGIT2_VERSION
    return {
        "host_name": parts.hostname,
        "port": parts.port or 22,
        "user": parts.username or "",
        "checking": "no" if not remote.ssl_verify else "yes" if checks else "accept-new",
        "known_hosts": "".join(_read(os.path.expanduser("~/.ssh/known_hosts"))),
        "keys": _read(remote.privkey),
        "passphrase": remote.passphrase,
    }


def _ssh(parts: Any) -> dict[str, Any]:
    line = os.environ.get("GIT_SSH_COMMAND") or _run(["git", "config", "core.sshCommand"])
    command = shlex.split(line) or [os.environ.get("GIT_SSH", "ssh")]
    if os.path.basename(command[0]) != "ssh":
        raise Unsupported("the master's git runs a command of its own in place of ssh")
    command += ["-p", str(parts.port)] if parts.port else []
    command += ["-l", parts.username] if parts.username else []
    config: dict[str, list[str]] = {}
    for setting in _run([*command, "-G", "--", parts.hostname]).splitlines():
        name, _, value = setting.partition(" ")
        config.setdefault(name, []).append(value)
    first = {name: values[0] for name, values in config.items()}
    if "hostname" not in first:
        raise Unsupported(f"ssh can't read its config for {parts.hostname}")
    if "proxycommand" in first or "proxyjump" in first:
        raise Unsupported("ssh reaches it through a ProxyCommand or ProxyJump")
    keys = [key for key in _read(*config.get("identityfile", ())) if "PRIVATE KEY" in key]
    if not keys:
        raise Unsupported(f"ssh has no key file for {parts.hostname}")
    known = f"{first['userknownhostsfile']} {first['globalknownhostsfile']}".split()
    return {
        "host_name": first["hostname"],
        "port": int(first["port"]),
        "user": first["user"],
        "host_key_alias": first.get("hostkeyalias", ""),
        "checking": _CHECKING.get(first["stricthostkeychecking"], "yes"),
        "known_hosts": "\n".join(_read(*known)),
        "keys": keys,
    }
