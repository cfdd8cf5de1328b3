// Package e2e tests the built programs together with a real Salt master and real minions.
package e2e
