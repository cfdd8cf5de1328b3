package modules

import (
	"path"
	"strings"

	"pillard/saltbridge/value"
)

func fileJoin(c *call) value.Value {
	if len(c.rest) == 0 {
		return c.refuse("there is nothing to join")
	}
	var joined strings.Builder
	for _, arg := range c.rest {
		part := c.asText(arg)
		if !c.check(c.Budget.Grow(len(part))) {
			break
		}
		if strings.HasPrefix(part, "/") {
			joined.Reset()
		} else if joined.Len() > 0 && !strings.HasSuffix(joined.String(), "/") {
			joined.WriteByte('/')
		}
		joined.WriteString(part)
	}
	return joined.String()
}

func fileBasename(c *call) value.Value {
	_, name := path.Split(c.text("path"))
	return name
}

func fileDirname(c *call) value.Value {
	dir, _ := path.Split(c.text("path"))
	if trimmed := strings.TrimRight(dir, "/"); trimmed != "" {
		return trimmed
	}
	return dir
}

func fileNormpath(c *call) value.Value {
	p := c.text("path")
	if strings.Contains(p, "\x00") {
		return c.refuse("versions of Python differ on a path with a NUL")
	}
	// POSIX leaves exactly two leading slashes alone.
	if strings.HasPrefix(p, "//") && !strings.HasPrefix(p, "///") {
		return "/" + path.Clean(p)
	}
	return path.Clean(p)
}
