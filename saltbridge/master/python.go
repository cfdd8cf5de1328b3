package master

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"pillard/saltbridge/errs"
)

// Where Salt's own packages keep their Python.
const onedirPython = "/opt/saltstack/salt/bin/python3"

// RunPython runs a program with the named Python, or if that is empty with the one that runs
// salt-master. It returns the last line of the output, since a site's module may print too.
func RunPython(ctx context.Context, named, program string, args ...string) ([]byte, error) {
	python, err := findPython(named)
	if err != nil {
		return nil, err
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, python, append([]string{"-B", "-c", program}, args...)...)
	cmd.Dir, cmd.Stderr = "/", &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("running Salt with %s: %w: %s", python, err, lastLine(stderr.Bytes()))
	}
	return lastLine(out), nil
}

func lastLine(text []byte) []byte {
	text = bytes.TrimSpace(text)
	return text[bytes.LastIndexByte(text, '\n')+1:]
}

func findPython(named string) (string, error) {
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
	return "", errs.Errorf(errs.Invalid, "found no salt-master on PATH").WithTerminalHint("name the Python that has Salt with --python")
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
