# What the scenarios share. They change the whole machine, so they run only in one that ../debian has booted.
# shellcheck shell=sh
set -eu
[ -e /proof/new.deb ] || exit 2
cd /
step() { echo "== $*"; }
fail() { echo "FAILED: $*" >&2 && exit 1; }
refused() { if "$@"; then fail "this should not work: $*"; fi; }
eventually() {
	for _ in $(seq 120); do
		if "$@" >/dev/null 2>&1; then return; fi
		sleep 1
	done
	"$@" || fail "$*"
}
property() { systemctl show --value --property "$1" pillard.service; }

# minion_gets has web1 fetch its pillar into /tmp/pillar, which must hold each of the texts.
minion_gets() {
	salt --timeout 60 --out json web1 pillar.items unmask=True >/tmp/pillar
	for text; do grep -q "$text" /tmp/pillar || return 1; done
}

# add_salt configures a master with a small tree, and the minion web1.
add_salt() {
	useradd --system --home-dir /var/lib/salt --create-home salt
	mkdir -p /etc/salt /srv/pillar
	echo "base: {'*': [web]}" >/srv/pillar/top.sls
	echo "port: {{ 8000 + 80 }}" >/srv/pillar/web.sls
	printf 'interface: 127.0.0.1\nauto_accept: True\nworker_threads: 3\nenable_fqdns_grains: False\n' >/etc/salt/master
	printf 'id: web1\nmaster: 127.0.0.1\nacceptance_wait_time: 1\nenable_fqdns_grains: False\n' >/etc/salt/minion
	for unit in salt-master salt-minion; do
		printf '[Service]\nExecStart=/usr/bin/%s\nTimeoutStopSec=3\n' $unit >/etc/systemd/system/$unit.service
	done
	systemctl daemon-reload
}

# restart_salt takes the user that the master runs as.
restart_salt() {
	systemctl stop salt-master salt-minion
	mkdir -p /etc/salt/pki/master /var/cache/salt/master /var/log/salt /run/salt/master
	chown -R "$1" /etc/salt/pki/master /var/cache/salt/master /var/log/salt /run/salt/master
	systemctl start salt-master salt-minion
	eventually sh -c "salt --timeout 10 web1 test.ping | grep True"
}

# start_load asks for pillars through the shim's client and through a real minion, until stop_load.
start_load() {
	rm -f /tmp/enough /tmp/enough.begun
	/opt/salt/bin/python /proof/load.py until /tmp/enough &
	load=$!
	eventually test -e /tmp/enough.begun
	(until [ -e /tmp/enough ]; do minion_gets 8080 hunter2-hunter2 || exit 1; done) &
	minion=$!
}

stop_load() {
	touch /tmp/enough
	wait $load || fail "a request failed"
	wait $minion || fail "the minion's request failed: $(cat /tmp/pillar)"
}
