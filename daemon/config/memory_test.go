package config

import "testing"

func TestAMemoryLimitIsABoundOnlyIfItIsSet(t *testing.T) {
	for text, want := range map[string]bool{"": false, "limits: {depth: 9}": false, "limits: {memory_bytes: 96 MiB}": true} {
		if c, err := parse([]byte(text), "/etc"); err != nil || c.Limits.MemoryGiven != want {
			t.Errorf("%q: want %v, got the error %v", text, want, err)
		}
	}
}
