package master

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"pillard/saltbridge/errs"
)

// Where Salt's own packages keep their Python.
const onedirPython = "/opt/saltstack/salt/bin/python3"

// FindPython returns named, or if that is empty the Python that runs salt-master.
func FindPython(named string) (string, error) {
	if named != "" {
		path, err := exec.LookPath(named)
		if err != nil {
			return "", err
		}
		return filepath.Abs(path)
	}
	candidates := []string{onedirPython}
	if script, err := exec.LookPath("salt-master"); err == nil {
		script, _ = filepath.EvalSymlinks(script)
		candidates = []string{interpreterOf(script), filepath.Join(filepath.Dir(script), "python3"), onedirPython}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", errs.Errorf(errs.Invalid, "found no salt-master on PATH").WithHint("name the Python that has Salt with --python")
}

func interpreterOf(script string) string {
	f, err := os.Open(script)
	if err != nil {
		return ""
	}
	defer f.Close()
	line, _, _ := bufio.NewReader(f).ReadLine()
	words := strings.Fields(strings.TrimPrefix(string(line), "#!"))
	if i := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(filepath.Base(word), "python") }); i >= 0 {
		return words[i]
	}
	return ""
}
