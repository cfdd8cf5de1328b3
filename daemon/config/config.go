// Package config reads the daemon's config file. A key that it doesn't know, or one left blank, is an error.
package config

import (
	"bytes"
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

	"pillard/saltbridge/budget"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/wire"
)

// DefaultFile is where the packages put the config.
const DefaultFile = "/etc/pillard/pillard.yaml"

// Config is the whole file. docs/config.md describes each key.
type Config struct {
	// File is where it was read from.
	File string `yaml:"-"`

	Socket      string `yaml:"socket"`
	StateDir    string `yaml:"state_dir"`
	KeyFile     string `yaml:"key_file"`
	PillarRoots Roots  `yaml:"pillar_roots"`
	MasterUser  string `yaml:"master_user"`
	AdminGroup  string `yaml:"admin_group"`
	LogLevel    Level  `yaml:"log_level"`
	Limits      Limits `yaml:"limits"`

	// KeyCredential names a systemd credential that is the key file.
	KeyCredential string `yaml:"key_credential"`
	RecoveryKey   string `yaml:"recovery_key"`
	MetricsListen string `yaml:"metrics_listen"`

	Tasks   Tasks   `yaml:"tasks"`
	Refresh Refresh `yaml:"refresh"`

	Etcd *Etcd `yaml:"etcd"`

	Sources map[string]*Source `yaml:"sources"`
	Web     Web                `yaml:"web"`
}

// Limits are all positive.
type Limits struct {
	ValueBytes  Size          `yaml:"value_bytes"`
	FileBytes   Size          `yaml:"file_bytes"`
	FrameBytes  Size          `yaml:"frame_bytes"`
	Depth       int           `yaml:"depth"`
	RenderTime  time.Duration `yaml:"render_time"`
	RenderSteps int           `yaml:"render_steps"`
	RenderBytes Size          `yaml:"render_bytes"`
	MemoryBytes Size          `yaml:"memory_bytes"`
	AuditBytes  Size          `yaml:"audit_bytes"`
	History     int           `yaml:"history"`

	ImportBytes  Size `yaml:"import_bytes"`
	ImportValues int  `yaml:"import_values"`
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

// Load reads a config file. Relative paths in it start at its folder.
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
	var file yaml.Node
	if err := yaml.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	for _, top := range file.Content {
		if err := checkKeys(top, reflect.TypeFor[Config](), ""); err != nil {
			return nil, err
		}
	}
	c := Default()
	dec := yaml.NewDecoder(bytes.NewReader(data))
	dec.KnownFields(true)
	err := dec.Decode(c)
	if mistyped, ok := errors.AsType[*yaml.TypeError](err); ok {
		return nil, errors.New(strings.Join(mistyped.Errors, "; "))
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var more any
	if _ = dec.Decode(&more); more != nil {
		return nil, errors.New("it holds more than one YAML document")
	}
	for key, path := range map[string]*string{"socket": &c.Socket, "state_dir": &c.StateDir, "key_file": &c.KeyFile} {
		if *path == "" {
			return nil, fmt.Errorf("%s is empty", key)
		}
		anchor(dir, path)
	}
	for _, env := range c.PillarRoots {
		for i := range env.Paths {
			anchor(dir, &env.Paths[i])
		}
	}
	anchorSources(dir, c.Sources)
	if err := c.Web.complete(dir); err != nil {
		return nil, err
	}
	if err := c.Etcd.Complete(dir); err != nil {
		return nil, err
	}
	if err := c.settle(); err != nil {
		return nil, err
	}
	return c, c.check()
}

func anchor(dir string, path *string) {
	if !filepath.IsAbs(*path) {
		*path = filepath.Join(dir, *path)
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
		return fmt.Errorf("line %d: pillar_roots must name each environment once, with a list of folders, as in base: [/srv/pillar]", node.Line)
	}
	for i := 0; i < len(node.Content); i += 2 {
		name := node.Content[i].Value
		*r = append(*r, sls.Env{Name: name, Paths: byName[name]})
	}
	return nil
}
