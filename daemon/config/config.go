// Package config reads the daemon's config file. A key that it doesn't know, or one left blank, is an error.
//
// The comment on each field with a yaml tag is that key's entry in the reference. It is
// written for admins, and gives "Default: ..." or says when the key is "Required".
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"pillard/daemon/formats"
	"pillard/saltbridge/budget"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/wire"
)

// DefaultFile is where the packages put the config.
const DefaultFile = "/etc/pillard/pillard.yaml"

// Config is the whole file. A relative path in it starts at the file's directory.
type Config struct {
	// File is where it was read from.
	File string `yaml:"-"`

	// The Unix socket for the master and pillarctl. Anyone may connect, and the
	// caller's user decides what is allowed. Default: /run/pillard/pillard.sock.
	Socket string `yaml:"socket"`
	// The directory of the store. One daemon at a time may use it. Default: /var/lib/pillard.
	StateDir string `yaml:"state_dir"`
	// The key that encrypts the store. It must be outside state_dir. A first start
	// creates it. Default: /etc/pillard/keys/kek.
	KeyFile string `yaml:"key_file"`
	// The SLS directories of each environment, in Salt's syntax. A reload applies it. Default: none.
	PillarRoots Roots `yaml:"pillar_roots"`
	// The Salt master's user, by name or number, if that is not root. A reload applies it. Default: none.
	MasterUser string `yaml:"master_user"`
	// A Unix group, by name or number, whose members are admins. A reload applies it. Default: none.
	AdminGroup string `yaml:"admin_group"`
	// One of debug, info, warn and error. The log goes to standard error. A reload applies it. Default: info.
	LogLevel Level `yaml:"log_level"`
	// The execution functions whose results may be reused for a time, by name. They are kept in memory only.
	Reuse sls.Reuse `yaml:"reuse"`
	// Limits on size and time.
	Limits Limits `yaml:"limits"`

	// The name of a systemd credential to use in place of key_file. The key can't be
	// rotated while this is set. Default: none.
	KeyCredential string `yaml:"key_credential"`
	// One or more age public keys, separated by spaces. Their secret keys can restore a lost key file. Default: none.
	RecoveryKey string `yaml:"recovery_key"`
	// The address and port that serve /metrics, over plain HTTP to anyone. Default: none.
	MetricsListen string `yaml:"metrics_listen"`

	// How long tasks run and are kept.
	Tasks Tasks `yaml:"tasks"`
	// When minions' pillars are refreshed automatically.
	Refresh Refresh `yaml:"refresh"`

	// The etcd through which several masters share one store.
	Etcd *Etcd `yaml:"etcd"`

	// The secret stores that references may point into, by name.
	Sources map[string]*Source `yaml:"sources"`
	// The web interface.
	Web Web `yaml:"web"`
}

// Limits are all above zero. Going past one gives an error that names it.
type Limits struct {
	// The size of one stored value. Default: 4 MiB.
	ValueBytes Size `yaml:"value_bytes"`
	// The size of one SLS file, before or after Jinja. Default: 64 MiB.
	FileBytes Size `yaml:"file_bytes"`
	// The size of one message on the socket. It must be under 4 GiB. Default: 128 MiB.
	FrameBytes Size `yaml:"frame_bytes"`
	// How deeply values, includes and macro calls may nest. Default: 200.
	Depth int `yaml:"depth"`
	// How long one request may render. Default: 30s.
	RenderTime time.Duration `yaml:"render_time"`
	// The Jinja steps and YAML nodes of one request, with aliases expanded. Default: 100000000.
	RenderSteps int `yaml:"render_steps"`
	// The size of the data that one request may build. Default: 1 GiB.
	RenderBytes Size `yaml:"render_bytes"`
	// The memory for cached rendered files and cached answers, half each. The store is
	// held in memory besides. A size that is set here is a bound. Otherwise the files' half grows
	// to 24 times the size of the files that one request reads, if that is more. Default: 96 MiB.
	MemoryBytes Size `yaml:"memory_bytes"`
	// MemoryGiven says that the config sets MemoryBytes.
	MemoryGiven bool `yaml:"-"`
	// The size of the audit trail: a third each for changes, refusals and deliveries. Default: 48 MiB.
	AuditBytes Size `yaml:"audit_bytes"`
	// How many earlier versions of each plain value are kept. Default: 20.
	History int `yaml:"history"`

	// The size of one imported file. Default: 32 MiB.
	ImportBytes Size `yaml:"import_bytes"`
	// The number of values in one imported file. Default: 250000.
	ImportValues int `yaml:"import_values"`
}

// Render returns the limits of one request's rendering.
func (l Limits) Render() budget.Limits {
	return budget.Limits{FileBytes: int(l.FileBytes), Depth: l.Depth, Time: l.RenderTime, Steps: l.RenderSteps, Bytes: int(l.RenderBytes)}
}

// Default returns the config of an empty file.
func Default() *Config {
	render := budget.Defaults()
	return &Config{
		Socket: wire.DefaultSocket, StateDir: "/var/lib/pillard", KeyFile: "/etc/pillard/keys/kek",
		Web:   defaultWeb(),
		Tasks: defaultTasks(), Refresh: defaultRefresh(),
		Limits: Limits{
			ValueBytes: 4 << 20, FrameBytes: 128 << 20, MemoryBytes: 96 << 20, AuditBytes: 48 << 20, History: 20,
			ImportBytes: 32 << 20, ImportValues: 250_000,
			FileBytes: Size(render.FileBytes), Depth: render.Depth, RenderTime: render.Time,
			RenderSteps: render.Steps, RenderBytes: Size(render.Bytes),
		},
	}
}

// Load reads a config file. Relative paths in it start at its directory.
func Load(path string) (*Config, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("can't read the config: %w", err)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	c, err := parse(data, dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	c.File = filepath.Join(dir, filepath.Base(path))
	return c, nil
}

func parse(data []byte, dir string) (*Config, error) {
	text, err := formats.Decode(data)
	if err != nil {
		return nil, err
	}
	var file yaml.Node
	if err := yaml.Unmarshal([]byte(text), &file); err != nil {
		var line int
		_, _ = fmt.Sscanf(err.Error(), "yaml: line %d", &line) // The library's error has no fields.
		return nil, fmt.Errorf("%w%s", err, formats.InvisibleCause(text, line))
	}
	for _, top := range file.Content {
		if err := checkKeys(top, reflect.TypeFor[Config](), ""); err != nil {
			return nil, err
		}
	}
	c := Default()
	dec := yaml.NewDecoder(strings.NewReader(text))
	dec.KnownFields(true)
	err = dec.Decode(c)
	if mistyped, ok := errors.AsType[*yaml.TypeError](err); ok {
		return nil, errors.New(strings.Join(mistyped.Errors, "; "))
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var given struct{ Limits map[string]any }
	_ = file.Decode(&given) // It has decoded as a Config.
	c.Limits.MemoryGiven = given.Limits["memory_bytes"] != nil
	var more any
	if _ = dec.Decode(&more); more != nil {
		return nil, errors.New("it holds more than one YAML document")
	}
	for key, path := range map[string]*string{"socket": &c.Socket, "state_dir": &c.StateDir, "key_file": &c.KeyFile} {
		if *path == "" {
			return nil, fmt.Errorf("%s is empty", key)
		}
		makeAbsolute(dir, path)
	}
	for _, env := range c.PillarRoots {
		for i := range env.Paths {
			env.Paths[i] = cmp.Or(env.Paths[i], dir)
			makeAbsolute(dir, &env.Paths[i])
		}
	}
	completeSources(dir, c.Sources)
	if err := c.Web.complete(dir); err != nil {
		return nil, err
	}
	if err := c.Etcd.Complete(dir); err != nil {
		return nil, err
	}
	if err := c.completeService(); err != nil {
		return nil, err
	}
	return c, cmp.Or(c.check(), c.Reuse.Check())
}

// makeAbsolute resolves relative paths against dir. It leaves empty ones empty.
func makeAbsolute(dir string, paths ...*string) {
	for _, path := range paths {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
}

// The size of sun_path on Linux, less its NUL.
const maxSocketPath = 107

func (c *Config) check() error {
	l := c.Limits
	inside, _ := filepath.Rel(c.StateDir, c.KeyFile)
	switch {
	case filepath.IsLocal(inside):
		return errors.New("key_file is inside state_dir, so a copy of the store would carry its key: keep it elsewhere")
	case len(c.Socket) > maxSocketPath:
		return fmt.Errorf("socket is longer than the %d bytes that Linux allows", maxSocketPath)
	case min(l.ValueBytes, l.FileBytes, l.FrameBytes, l.RenderBytes, l.MemoryBytes, l.AuditBytes, l.ImportBytes) <= 0,
		min(l.Depth, l.RenderSteps, l.History, l.ImportValues) <= 0, l.RenderTime <= 0:
		return errors.New("every limit must be above zero")
	case l.FrameBytes > math.MaxUint32:
		return errors.New("frame_bytes must be under 4 GiB")
	}
	return c.checkEngine()
}

// Roots is pillar_roots, in the file's order.
type Roots []sls.Env

// UnmarshalYAML implements yaml.Unmarshaler.
func (r *Roots) UnmarshalYAML(node *yaml.Node) error {
	var byName map[string][]string
	if err := node.Decode(&byName); err != nil {
		return fmt.Errorf("line %d: pillar_roots must name each environment once, with a list of directories, as in base: [/srv/pillar]", node.Line)
	}
	for i := 0; i < len(node.Content); i += 2 {
		name := node.Content[i].Value
		*r = append(*r, sls.Env{Name: name, Paths: byName[name]})
	}
	return nil
}
