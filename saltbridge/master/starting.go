package master

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Starting reports whether a master has started within some time, with a config
// that has it connect an engine to socket. Salt tells systemd that it is ready,
// and "salt-master -d" returns, before it has loaded any module that could say so.
// What the caller may not read counts as no such master.
func Starting(socket string, within time.Duration) bool {
	// Its workers have the same command line, and may be younger.
	oldest := map[string]time.Duration{}
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if dir := configDirOf(process); dir != "" {
			oldest[dir] = max(oldest[dir], ageOf(process))
		}
	}
	socket, _ = filepath.Abs(socket)
	for dir, age := range oldest {
		if age == 0 || age > within {
			continue
		}
		c, err := Read(dir)
		if err != nil || c.Text("pillard.socket", "") != socket || !c.hasEngine() {
			continue
		}
		// One that started before setup ran has no engine. Its age is only known to a tick.
		if info, err := os.Stat(c.File("pillard.socket")); err == nil && time.Since(info.ModTime()) > age-5*tick {
			return true
		}
	}
	return false
}

func (c *Config) hasEngine() bool {
	engines := c.settings["engines"].node
	return engines != nil && slices.ContainsFunc(append(slices.Clone(engines.Content), engines), namesPillard)
}

// configDirOf returns the config directory of a process in /proc, if it is a master.
func configDirOf(process string) string {
	line, _ := os.ReadFile(filepath.Join(process, "cmdline"))
	args := strings.Split(strings.TrimRight(string(line), "\x00"), "\x00")
	if len(args) == 1 {
		// Salt has set its title, which is one string.
		args = strings.Fields(args[0])
	}
	// The script follows its interpreter.
	if !slices.ContainsFunc(args[:min(len(args), 2)], func(arg string) bool { return filepath.Base(arg) == "salt-master" }) {
		return ""
	}
	dir := "/etc/salt"
	for i, arg := range args {
		if rest, ok := strings.CutPrefix(arg, "--config-dir="); ok {
			dir = rest
		} else if (arg == "-c" || arg == "--config-dir") && i+1 < len(args) {
			dir = args[i+1]
		}
	}
	if !filepath.IsAbs(dir) {
		cwd, _ := os.Readlink(filepath.Join(process, "cwd"))
		dir = filepath.Join(cwd, dir)
	}
	return dir
}

// tick is the unit of the times in /proc.
const tick = 10 * time.Millisecond

// ageOf returns 0 for a process that has gone.
func ageOf(process string) time.Duration {
	// This is starttime's place among the fields that follow the name.
	const started = 19
	stat, _ := os.ReadFile(filepath.Join(process, "stat"))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var now unix.Timespec
	if len(fields) <= started || unix.ClockGettime(bootClock, &now) != nil {
		return 0
	}
	ticks, _ := strconv.ParseInt(fields[started], 10, 64)
	return max(time.Duration(now.Nano())-time.Duration(ticks)*tick, tick)
}
