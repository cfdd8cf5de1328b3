package main

import (
	"testing"

	"pillard/cmd/internal/reference"
)

func TestReferenceIsCurrent(t *testing.T) {
	reference.Check(t, "../..", "pillard.md", reference.Commands(rootCommand()))
}
