package sls

import (
	"context"
	"errors"
)

// A Compiler is safe for concurrent use.
type Compiler struct{ config Config }

// New returns a compiler that remembers nothing yet.
func New(config Config) *Compiler { return &Compiler{config: config} }

// Compile returns an error only for a malformed request or a lost connection.
// Faults of the tree are in the Result.
func (c *Compiler) Compile(context.Context, Request) (*Result, error) {
	return nil, errors.ErrUnsupported
}
