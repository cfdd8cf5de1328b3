package modules

import (
	"crypto/hmac"
	"crypto/md5" //nolint:gosec // Salt's function is named for it.
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"pillard/saltbridge/value"
)

// The functions on paths, and those that hash and encode.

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

// bytes is Salt's to_bytes, charged for as long as it takes to hash or encode.
func (c *call) bytes(name string) []byte {
	data, ok := c.arg(name).(value.Bytes)
	if !ok {
		data = value.Bytes(c.text(name))
	}
	if !c.check(c.Budget.Grow(2 * len(data))) {
		return nil
	}
	return []byte(data)
}

func (c *call) digest(checksum string) value.Value {
	switch data := c.bytes("instr"); checksum {
	case "md5":
		return fmt.Sprintf("%x", md5.Sum(data)) //nolint:gosec // As above.
	case "sha256":
		return fmt.Sprintf("%x", sha256.Sum256(data))
	case "sha512":
		return fmt.Sprintf("%x", sha512.Sum512(data))
	}
	return c.refuse("the checksum is unknown")
}

func base64Encode(c *call) value.Value { return base64.StdEncoding.EncodeToString(c.bytes("instr")) }

func base64Decode(c *call) value.Value {
	data, err := base64.StdEncoding.AppendDecode(nil, c.bytes("instr"))
	switch {
	case err != nil:
		return c.refuse("the text is not padded base64")
	case utf8.Valid(data):
		return string(data)
	}
	return value.Bytes(data)
}

func (c *call) hmac() []byte {
	mac := hmac.New(sha256.New, c.bytes("shared_secret"))
	mac.Write(c.bytes("string"))
	return mac.Sum(nil)
}

func hmacCompute(c *call) value.Value { return hex.EncodeToString(c.hmac()) }

func hmacSignature(c *call) value.Value {
	return hmac.Equal(base64.StdEncoding.AppendEncode(nil, c.hmac()), c.bytes("challenge_hmac"))
}
