package store

import (
	"cmp"
	"log/slog"
	"slices"
	"sync"
)

// A Warning is a fault that stops no request, but that an admin should fix.
type Warning struct{ Problem, Fix string }

// These are the warnings, before the cause is added to the problem.
var (
	notErased    = Warning{"an old secret may still be in the store's file", "check the disk; each write tries again to erase it"}
	wasRepaired  = Warning{"the store was damaged, and was repaired at the start", "check the disk and memory; a restart clears this warning"}
	notSaved     = Warning{"the replica on disk is behind the one in memory", "check the replica's file and its disk"}
	notAnnounced = Warning{"can't tell the other masters of this one", "see the daemon's log"}
	noAlarm      = Warning{"can't tell the other masters that etcd lacks writes", "see the daemon's log"}
	keyNotOnDisk = Warning{"the newest key is not on disk", "copy the key file from another master before the next start"}
	notCompacted = Warning{
		"pillard does not compact etcd's history, so etcd fills up unless something else does",
		"start etcd with --auto-compaction-retention=1h, and set keep_history: 0s under etcd in pillard's config",
	}
)

// warnings holds the cause of each Warning that applies now.
type warnings struct {
	log    *slog.Logger
	causes sync.Map
}

// set raises a warning, and logs it if it is new. A nil cause clears it.
func (w *warnings) set(warning Warning, cause error) {
	if cause == nil {
		w.causes.Delete(warning)
	} else if _, known := w.causes.Swap(warning, cause); !known {
		w.log.Error(warning.Problem, "error", cause, "hint", warning.Fix)
	}
}

func (w *warnings) list() (all []Warning) {
	for key, cause := range w.causes.Range {
		warning := key.(Warning)
		all = append(all, Warning{warning.Problem + ": " + cause.(error).Error(), warning.Fix})
	}
	slices.SortFunc(all, func(a, b Warning) int { return cmp.Compare(a.Problem, b.Problem) })
	return all
}

// Warnings lists what is wrong with the store's file. Those about etcd are in ReplicaStatus.
func (s *Store) Warnings() []Warning { return s.warnings.list() }
