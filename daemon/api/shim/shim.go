// Package shim has the operations that pillard's modules in the Salt master call: for a pillar, and for the engine.
package shim

import (
	"log/slog"

	"pillard/daemon/api/git"
	"pillard/daemon/config"
	"pillard/daemon/engine"
	"pillard/daemon/fleet"
	"pillard/daemon/gate"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/roots"
	"pillard/daemon/secrets"
	"pillard/daemon/stats"
	"pillard/daemon/tasks"
)

// A Service has no state of its own.
type Service struct {
	Config   *config.Config
	Log      *slog.Logger
	Stats    *stats.Recorder
	Secrets  *secrets.Keeper
	Roots    *roots.Dirs
	Git      *git.Service
	Renderer *pillar.Renderer
	Fleet    *fleet.Fleet
	Tasks    *tasks.Service
	Engine   *engine.Hub
}

// Register adds the package's operations to g.
func (s *Service) Register(g *gate.Gate) {
	// It looks at the store itself, so that an outage counts as a failed request.
	gate.Read(g, ops.Pillar, gate.Masters(), s.pillar, gate.NoView)

	gate.Read(g, ops.PillarRoots, gate.Masters(), s.pillarRoots, gate.NoView)
	gate.Action(g, ops.EngineExpect, gate.Masters(), s.expectEngine)
	gate.Action(g, ops.EngineServe, gate.Masters(), s.serveEngine)
	gate.Action(g, ops.EngineReport, gate.Masters(), s.takeReport)
	gate.Action(g, ops.EngineLend, gate.Masters(), s.lend)
	s.Stats.Gauge("engine_connected", "1 if the Salt master's engine is connected.", func() float64 { return stats.OneIf(s.Engine.Connected()) })
}
