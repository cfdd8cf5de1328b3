package python_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pillard/saltbridge/python"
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

func TestAMasterGetsEveryModuleAndNoTest(t *testing.T) {
	want, _ := fs.Glob(os.DirFS("."), "*/*.py")
	want = slices.DeleteFunc(want, func(name string) bool { return strings.HasPrefix(name, "testdata/") })
	if got, _ := fs.Glob(python.Modules, "*/*"); !slices.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}
