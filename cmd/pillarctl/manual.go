package main

// manualEnd is the part of the man page that no command's help has.
const manualEnd = `.SH ENVIRONMENT
.TP
PILLARD_SOCKET
The daemon's socket.
.TP
SALT_CONFIG_DIR
The folder of the master's config.
.SH EXIT STATUS
0 for success, 1 for a failure, 2 for bad usage or input, 3 if the thing does not exist,
4 if it is not allowed, 5 for a conflict, 6 if the daemon can't be reached,
7 if etcd went away during a write,
10 if a check found what it looks for, 11 if it could not rule that out.
.SH SEE ALSO
.BR pillard (8),
and the manual in /usr/share/doc/pillard.
`
