package results

import (
	"strings"
	"testing"

	"pillard/saltbridge/value"
)

func TestALongOutputKeepsItsEndAndTheOtherStreams(t *testing.T) {
	noise := strings.Repeat("compiling é\n", 20_000)
	for _, room := range []int{minResultBytes, maxResultBytes} {
		e := &editor{room: room}
		text := e.printChanges(value.DictOf("pid", 7, "stdout", "began\n"+noise+"last words", "stderr", noise+"no space left", "retcode", 1))
		for _, want := range []string{"pid: 7", "began", "bytes left out", "last words", "stderr:", "no space left", "retcode: 1"} {
			if !strings.Contains(text, want) || len(text) > min(room, maxTextBytes)+200 {
				t.Errorf("with room for %d bytes, %q is not in the %d bytes of %.300q", room, want, len(text), text)
			}
		}
	}
}
