package config

import (
	"errors"
	"time"
)

// Tasks bounds how long tasks run, and are kept.
type Tasks struct {
	Timeout time.Duration `yaml:"timeout"`
	Keep    time.Duration `yaml:"keep"`
	// EngineWait is how long a task outlasts the absence of the master's engine.
	EngineWait time.Duration `yaml:"engine_wait"`
	// ResultsBytes bounds all results, since the store is held in memory.
	ResultsBytes Size `yaml:"results_bytes"`
}

// Refresh says which changes refresh minions by themselves, and at what pace.
type Refresh struct {
	Values bool          `yaml:"values"`
	Files  bool          `yaml:"files"`
	Batch  int           `yaml:"batch"`
	Pause  time.Duration `yaml:"pause"`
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
