package reference_test

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"pillard/cmd/internal/reference"
	"pillard/daemon/config"
)

const root = "../../.."

func defaults(t *testing.T) []reference.Section {
	c := config.Default()
	c.Etcd = &config.Etcd{Endpoints: []string{"http://a:1"}}
	if err := c.Etcd.Complete("/"); err != nil {
		t.Fatal(err)
	}
	sections, err := reference.Sections(root, c)
	if err != nil {
		t.Fatal(err)
	}
	return sections
}

func TestReferenceIsCurrent(t *testing.T) {
	reference.Check(t, root, "config.md", reference.Config(defaults(t)))
}

func TestEachKeyHasACommentWithItsDefault(t *testing.T) {
	stated := regexp.MustCompile(`Default: (.*)\.$|Required`)
	for _, section := range defaults(t) {
		if section.Path != "" && section.Comment == "" {
			t.Errorf("%s has no comment", section.Path)
		}
		for _, key := range section.Keys {
			name := section.Path + "." + key.Name
			switch found := stated.FindStringSubmatch(key.Comment); {
			case found == nil:
				t.Errorf(`the comment of %s neither ends in "Default: ...." nor says "Required"`, name)
			case found[1] != "" && !key.Value.IsZero():
				written := reflect.New(key.Value.Type())
				first, _, _ := strings.Cut(found[1], ", ")
				if yaml.Unmarshal([]byte(first), written.Interface()) != nil || !reflect.DeepEqual(written.Elem().Interface(), key.Value.Interface()) {
					t.Errorf("the comment of %s gives the default %s, but it is %v", name, found[1], reflect.Indirect(key.Value))
				}
			}
		}
	}
}

// These pages are written by hand, so the test is that they name all that the code does.
func TestHandWrittenPagesAreComplete(t *testing.T) {
	for _, c := range []struct{ page, sources, pattern string }{
		{"master.md", "saltbridge/python/pillard_salt/*.py", `opts\.get\("(pillard\.\w+)"`},
		{"master.md", "saltbridge/master/*.go", `require\("([\w.]+)"`},
		{"monitoring.md", "daemon/ops/doctor.go", `Check\w+ += "(\w+)"`},
		{"monitoring.md", "daemon/api/*/*.go", `\.(?:Gauge|Counter)\("(\w+)",`},
	} {
		page, err := os.ReadFile(filepath.Join(root, "docs/reference", c.page))
		if err != nil {
			t.Fatal(err)
		}
		names := 0
		files, _ := filepath.Glob(filepath.Join(root, c.sources))
		for _, file := range files {
			source, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			for _, found := range regexp.MustCompile(c.pattern).FindAllStringSubmatch(string(source), -1) {
				if names++; !strings.HasSuffix(file, "_test.go") && !strings.Contains(string(page), "`"+found[1]+"`") {
					t.Errorf("%s does not describe %s, from %s", c.page, found[1], file)
				}
			}
		}
		if names == 0 {
			t.Errorf("%s matches nothing in %s", c.pattern, c.sources)
		}
	}
}
