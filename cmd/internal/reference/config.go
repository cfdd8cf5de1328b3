package reference

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"strings"

	"pillard/daemon/config"
)

const configIntro = `# The daemon's config

The daemon reads /etc/pillard/pillard.yaml, or the file that --config names. An empty file is valid.
An unknown key is an error, and so is a key with no value, unless it only holds other keys.
A relative path starts at the file's directory. Write sizes as 1048576 or 1 MiB, and times as 30s, 5m or 1h.

Some keys say that a [reload](../operations.md#change-the-config) applies them. All others need a restart.
The settings in the master's config have [their own page](master.md), and so do the [fixed limits](limits.md).
`

// A Section is a mapping in the config file.
type Section struct {
	// Path is empty for the top level. NAME in it stands for any key.
	Path, Comment string
	Keys          []Key
}

// A Key is a setting in the config file.
type Key struct {
	Name, Comment string
	// Value is what the key holds in the config that was walked.
	Value reflect.Value
}

// Config returns the reference of the daemon's config as Markdown.
func Config(sections []Section) string {
	var page strings.Builder
	page.WriteString(configIntro)
	for _, section := range sections {
		if section.Path != "" {
			fmt.Fprintf(&page, "\n## %s\n\n%s\n", section.Path, escape(section.Comment))
		}
		page.WriteString("\n| Key | Default | Meaning |\n|---|---|---|\n")
		for _, key := range section.Keys {
			meaning, fallback, _ := strings.Cut(key.Comment, " Default: ")
			fmt.Fprintf(&page, "| `%s` | %s | %s |\n", key.Name, cell(strings.TrimSuffix(fallback, ".")), cell(meaning))
		}
	}
	return page.String()
}

// Sections lists every key of c with its field's comment, read from the source below root.
func Sections(root string, c *config.Config) ([]Section, error) {
	files, _ := filepath.Glob(filepath.Join(root, "daemon/config/*.go"))
	comments, err := fieldComments(append(files, filepath.Join(root, "saltbridge/sls/reuse.go")))
	if err != nil {
		return nil, err
	}
	return walk(Section{}, reflect.ValueOf(*c), comments), nil
}

// walk returns section, with the keys of the struct v, and then the sections inside it.
func walk(section Section, v reflect.Value, comments map[string]string) []Section {
	var inner []Section
	for field, value := range v.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if name == "" || name == "-" {
			continue
		}
		comment := comments[v.Type().Name()+"."+field.Name]
		path, kind := strings.TrimPrefix(section.Path+"."+name, "."), field.Type
		for ; kind.Kind() == reflect.Pointer || kind.Kind() == reflect.Map; kind = kind.Elem() {
			if kind.Kind() == reflect.Map {
				path += ".NAME"
			}
		}
		if kind.Kind() != reflect.Struct {
			section.Keys = append(section.Keys, Key{name, comment, value})
			continue
		}
		if value = reflect.Indirect(value); value.Kind() != reflect.Struct {
			value = reflect.Zero(kind)
		}
		inner = append(inner, walk(Section{Path: path, Comment: comment}, value, comments)...)
	}
	return append([]Section{section}, inner...)
}

// fieldComments maps "Type.Field" to the field's comment, on one line.
func fieldComments(files []string) (map[string]string, error) {
	comments := map[string]string{}
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.TypeSpec)
			if !ok {
				continue
			}
			if fields, ok := spec.Type.(*ast.StructType); ok {
				for _, field := range fields.Fields.List {
					for _, name := range field.Names {
						comments[spec.Name.Name+"."+name.Name] = strings.Join(strings.Fields(field.Doc.Text()), " ")
					}
				}
			}
		}
	}
	return comments, nil
}
