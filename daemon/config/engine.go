package config

import (
	"errors"
	"time"
)

// Tasks bounds how long tasks run, and are kept.
type Tasks struct {
	// The longest that a task may run. Default: 1h.
	Timeout time.Duration `yaml:"timeout"`
	// How long a finished task is kept. Default: 168h.
	Keep time.Duration `yaml:"keep"`
	// How long a task waits for the master's engine when that is not connected. Default: 90s.
	EngineWait time.Duration `yaml:"engine_wait"`
	// The size of all tasks' results together, which are held in memory. Default: 64 MiB.
	ResultsBytes Size `yaml:"results_bytes"`
}

// Refresh says which changes refresh minions automatically, and how fast.
type Refresh struct {
	// Refresh the affected minions after a stored value changes. Default: true.
	Values bool `yaml:"values"`
	// Also refresh them after an SLS file changes, once no file has changed for 2 seconds.
	// It needs values to be true. Default: false.
	Files bool `yaml:"files"`
	// How many minions are refreshed at a time. Default: 25.
	Batch int `yaml:"batch"`
	// The pause between batches. Default: 1s.
	Pause time.Duration `yaml:"pause"`
}

func defaultTasks() Tasks {
	return Tasks{Timeout: time.Hour, Keep: 7 * 24 * time.Hour, EngineWait: 90 * time.Second, ResultsBytes: 64 << 20}
}

func defaultRefresh() Refresh { return Refresh{Values: true, Batch: 25, Pause: time.Second} }

func (c *Config) checkEngine() error {
	switch t, r := c.Tasks, c.Refresh; {
	case min(t.Timeout, t.Keep, t.EngineWait) <= 0, t.ResultsBytes <= 0:
		return errors.New("each setting under tasks must be above zero")
	case r.Batch <= 0 || r.Pause < 0:
		return errors.New("under refresh, batch must be above zero, and pause not below it")
	case r.Files && !r.Values:
		return errors.New("under refresh, files needs values too: a minion takes both at once")
	}
	return nil
}
