// Package bench holds the benchmarks that run the built programs beside real
// Salt. docs/dev/performance.md says how to run each, and what it found.
package bench
