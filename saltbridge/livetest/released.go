package livetest

import "fmt"

// FirstReleaseConf returns master.d/pillard.conf as the first release's take-over wrote it,
// for a master whose own ext_pillar has one entry.
func FirstReleaseConf(socket, modules string, uid int, extPillar string) string {
	return fmt.Sprintf(`# Written by "pillarctl setup", which replaces this file each time.
# Run it again after changing ext_pillar, engines, module_dirs, cache or master_job_cache elsewhere.
pillard.socket: %s
pillard.modules: %s
pillar_cache: false
pillard.renders: true
pillar_roots:
  base: []
pillard.user: %d
cache: pillard
pillard.cache: localfs
master_job_cache: pillard
pillard.job_cache: local_cache
module_dirs:
  - %[2]s
ext_pillar:
  - pillard: {}
  - %[4]s
engines:
  - pillard: {}
`, socket, modules, uid, extPillar)
}
