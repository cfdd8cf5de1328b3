package bench

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"testing"

	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
)

//go:embed storm.py
var stormScript string

// BenchmarkStorm has 1,000 minions ($PILLARD_CASES), none seen before, ask a real master for their pillar at once.
func BenchmarkStorm(b *testing.B) {
	minions, r := salttest.Cases(1000), typical(b).requests[0]
	for _, way := range []struct {
		name    string
		pillard bool
		options livetest.Options
	}{
		{"Salt", false, livetest.Options{"pillar_roots": r.roots}},
		{"pillard", true, nil},
		// This is the one documented setting that takes work out of a request, and keeps the mine and targeting.
		{"quiet", true, livetest.Options{"minion_data_cache_events": false}},
	} {
		b.Run(way.name, func(b *testing.B) {
			var daemon *livetest.Daemon
			if way.pillard {
				daemon = livetest.StartDaemon(b, livetest.Options{"pillar_roots": r.roots})
			}
			master := livetest.NewMaster(b, daemon, way.options)
			master.Start(b)
			// A real minion makes the key pair, and the config that the others borrow.
			uri := fmt.Sprint("tcp://127.0.0.1:", master.Eval(b, "str(opts['ret_port'])"))
			master.StartMinions(b, livetest.Options{"master_uri": uri, "master_ip": "127.0.0.1"}, "first")
			config := filepath.Join(master.MinionRoot("first"), "minion")
			answer, err := salttest.Start(b, stormScript).Ask(value.NewList(config, minions, toJSON(b, r.Grains), master.PID()))
			must(b, err)
			got := answer.(*value.List).Items
			if got[2] != 20 || got[3] != minions {
				b.Fatalf("%v minions were answered, and one got only %v keys", got[3], got[2])
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(minions)/got[0].(float64), "requests/s")
			b.ReportMetric(got[1].(float64)*1e3/float64(minions), "master-CPU-ms/request")
		})
	}
}
