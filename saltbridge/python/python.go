// Package python holds the modules that a Salt master loads. Those in the
// loader's directories are run again on every request, so they only call into the
// package pillard_salt, which a process imports once.
package python

import "embed"

// Modules is the tree to put in a directory that module_dirs names.
//
//go:embed cache/*.py engines/*.py log_handlers/*.py modules/*.py pillar/*.py pillard_salt/*.py returners/*.py runners/*.py
var Modules embed.FS
