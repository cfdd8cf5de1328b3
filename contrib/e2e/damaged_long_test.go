//go:build long

package e2e

import "testing"

func TestLosingAnyModuleGivesAnErrorOrTheRightPillar(t *testing.T) {
	t.Parallel()
	loseEach(t, nil, "*/*.py")
}
