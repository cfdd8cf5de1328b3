package config

import (
	"fmt"
	"log/slog"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Level is a log level, which may also be spelled as in Salt's config.
type Level slog.Level

// UnmarshalYAML implements yaml.Unmarshaler.
func (l *Level) UnmarshalYAML(node *yaml.Node) error {
	name := strings.Replace(strings.ToLower(node.Value), "warning", "warn", 1)
	if (*slog.Level)(l).UnmarshalText([]byte(name)) != nil {
		return fmt.Errorf("line %d: log_level is debug, info, warn or error, not %q", node.Line, node.Value)
	}
	return nil
}
