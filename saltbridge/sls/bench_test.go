package sls_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"pillard/saltbridge/gpg"
	"pillard/saltbridge/gpg/gpgtest"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/sls"
)

const benchMemory = 96 << 20

// largeTree has 100,000 lines in 500 files, of which a twentieth read grains.id.
func largeTree() *liveTree {
	files := map[string]string{}
	top := "base:\n  '*':\n"
	for i := range 500 {
		var text strings.Builder
		fmt.Fprintf(&text, "service%d:\n", i)
		for j := range 40 {
			fmt.Fprintf(&text, "  part%d:\n    port: %d\n    hosts:\n      - a%d.example.com\n    enabled: true\n", j, 1000+j, j)
		}
		if i%20 == 0 {
			text.WriteString("  owner: {{ grains.id }}\n")
		}
		files[fmt.Sprintf("r/group%d/file%d.sls", i%10, i)] = text.String()
		top += fmt.Sprintf("    - group%d.file%d\n", i%10, i)
	}
	files["r/top.sls"] = top
	return newLiveTree(files, "r")
}

func mustBeNative(b *testing.B, result *sls.Result) {
	if result.NeedsSalt || result.Pillar.Len() == 0 {
		b.Fatal(result.Errors, result.HandBacks)
	}
}

func BenchmarkLargeTree(b *testing.B) {
	tree := largeTree()
	req := minion(b, tree, "web1", "Debian")
	run := func(name string, before func(c *sls.Compiler, i int) (*sls.Compiler, sls.Request)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			c := sls.New(sls.Config{MemoryBytes: benchMemory})
			compile(b, c, req)
			for i := 0; b.Loop(); i++ {
				c, req := before(c, i)
				mustBeNative(b, compile(b, c, req))
			}
		})
	}
	run("cold", func(*sls.Compiler, int) (*sls.Compiler, sls.Request) {
		return sls.New(sls.Config{MemoryBytes: benchMemory}), req
	})
	run("warm", func(c *sls.Compiler, _ int) (*sls.Compiler, sls.Request) { return c, req })
	run("new minion", func(c *sls.Compiler, i int) (*sls.Compiler, sls.Request) {
		return c, minion(b, tree, fmt.Sprint("new", i), "Debian")
	})
	text := string(tree.roots["r"].MapFS["group1/file1.sls"].Data)
	run("one edit", func(c *sls.Compiler, i int) (*sls.Compiler, sls.Request) {
		tree.put("r/group1/file1.sls", new(fmt.Sprint(text, "edit: ", i)))
		return c, req
	})
}

func BenchmarkFiftySecrets(b *testing.B) {
	home, text := gpgtest.New(b), "#!yaml|gpg\n"
	home.Run("", "--passphrase", "", "--quick-generate-key", "rsa3072", "rsa3072", "encrypt", "never")
	for i := range 50 {
		text += fmt.Sprintf("pw%d: |\n  %s\n", i, strings.ReplaceAll(home.Encrypt(fmt.Sprint("secret", i), "rsa3072"), "\n", "\n  "))
	}
	export := []byte(home.Run("", "--export-secret-keys"))
	req := minion(b, newLiveTree(map[string]string{"r/top.sls": "base: {'*': [a]}", "r/a.sls": text}, "r"), "web1", "Debian")
	var c *sls.Compiler
	start := func() {
		keys, err := gpg.NewKeyring(export)
		check(b, err)
		c, req.Keys = sls.New(sls.Config{MemoryBytes: benchMemory}), keys
		mustBeNative(b, compile(b, c, req))
	}
	b.Run("cold", func(b *testing.B) {
		for b.Loop() {
			start()
		}
	})
	b.Run("warm", func(b *testing.B) {
		start()
		for b.Loop() {
			mustBeNative(b, compile(b, c, req))
		}
	})
}

// BenchmarkNewMinion gives the cases of each of $PILLARD_TREES ever new IDs.
func BenchmarkNewMinion(b *testing.B) {
	for _, dir := range salttest.Trees(b) {
		b.Run(filepath.Base(dir), func(b *testing.B) {
			b.ReportAllocs()
			c, cases := sls.New(sls.Config{MemoryBytes: benchMemory}), casesOf(b, dir)
			for i := 0; b.Loop(); i++ {
				q := cases[i%len(cases)]
				id, grains := fmt.Sprint(q.minion, i), q.grains.Clone()
				grains.Set("id", id)
				compile(b, c, sls.Request{Minion: id, Grains: pack(b, grains), Options: pack(b, q.opts), Tree: q.tree})
			}
			b.ReportMetric(float64(c.MemoryBytes())/(1<<20), "MiB-kept")
		})
	}
}
