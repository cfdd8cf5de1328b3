// Package bench holds the benchmarks that run the built programs beside real Salt.
package bench
