package config

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// fieldComments maps "Type.Field" to the field's comment, on one line.
func fieldComments(t *testing.T) map[string]string {
	comments := map[string]string{}
	names, _ := filepath.Glob("*.go")
	for _, name := range append(names, "../../saltbridge/sls/reuse.go") {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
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
	return comments
}

func TestEachKeyHasACommentWithItsDefault(t *testing.T) {
	comments, stated := fieldComments(t), regexp.MustCompile(`Default: (.*)\.$|Required`)
	var check func(section reflect.Value)
	check = func(section reflect.Value) {
		for field, v := range section.Fields() {
			if tag := field.Tag.Get("yaml"); tag == "" || tag == "-" {
				continue
			}
			name, inner := section.Type().Name()+"."+field.Name, reflect.Indirect(v)
			kind := field.Type
			for kind.Kind() == reflect.Pointer || kind.Kind() == reflect.Map || kind.Kind() == reflect.Slice && kind != reflect.TypeFor[Roots]() {
				kind = kind.Elem()
			}
			switch found := stated.FindStringSubmatch(comments[name]); {
			case comments[name] == "":
				t.Errorf("%s has no comment", name)
			case inner.Kind() == reflect.Struct:
				check(inner)
			case kind.Kind() == reflect.Struct:
				check(reflect.New(kind).Elem())
			case found == nil:
				t.Errorf(`the comment of %s neither ends in "Default: ...." nor says "Required"`, name)
			case found[1] != "" && !v.IsZero():
				written := reflect.New(field.Type)
				first, _, _ := strings.Cut(found[1], ", ")
				if yaml.Unmarshal([]byte(first), written.Interface()) != nil || !reflect.DeepEqual(written.Elem().Interface(), v.Interface()) {
					t.Errorf("the comment of %s gives the default %s, but it is %v", name, found[1], inner)
				}
			}
		}
	}
	c, err := parse([]byte("etcd: {endpoints: ['http://a:1']}"), "/")
	if err != nil {
		t.Fatal(err)
	}
	check(reflect.ValueOf(*c))
}
