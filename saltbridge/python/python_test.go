package python_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"pillard/saltbridge/salttest"
)

func TestPythonUnits(t *testing.T) {
	tests, err := filepath.Glob("testdata/test_*.py")
	if err != nil || len(tests) == 0 {
		t.Fatal("no tests found", err)
	}
	cmd := exec.Command(salttest.Python(t), append([]string{"-B", "-m", "unittest"}, tests...)...)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
