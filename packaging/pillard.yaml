# The config of pillard(8). /usr/share/doc/pillard/config.md describes every key.
# After a change: systemctl reload pillard

socket: /run/pillard/pillard.sock
state_dir: /var/lib/pillard
key_file: /etc/pillard/keys/kek

# Besides root, this user may fetch pillars. Salt's packages run the master as it.
master_user: salt

# Besides root, this group's members may manage everything.
#admin_group: salt-admins

# The public half of an offline age key, which can stand in for a lost key file.
#recovery_key: age1...

# Where Prometheus may scrape /metrics.
#metrics_listen: 127.0.0.1:9750

# "pillarctl setup --take-over" adds pillar_roots. Until then Salt renders the files.
