package formats

import (
	"fmt"
	"strings"

	"pillard/saltbridge/value"
)

var (
	envSetting = lazy(`^(?:export[ \t]+)?([\pL_][\pL\pN_.:-]*)[ \t]*=`)
	envComment = lazy(`[ \t]#`)
	envBare    = lazy(`^[\w./:@%+,=-]*$`)
)

// Some programs that read .env files fill in ${NAME} and some don't.
const envReference = "${...} is not filled in: write the value out, or keep it as it is in single quotes"

// readEnv reads lines of NAME=value. Every value is a string.
func readEnv(text string) (*value.Dict, error) {
	d := value.NewDict(0)
	for number := 1; text != ""; number++ {
		text = strings.TrimLeft(text, " \t")
		line, rest, _ := strings.Cut(text, "\n")
		if line == "" || line[0] == '#' {
			text = rest
			continue
		}
		setting := envSetting().FindStringSubmatch(line)
		if setting == nil {
			return nil, &Error{number, "expected NAME=value"}
		}
		v, rest, cause := envValue(text[len(setting[0]):])
		if cause != "" {
			return nil, &Error{number, cause}
		}
		if err := put(d, setting[1], v, number); err != nil {
			return nil, err
		}
		number += strings.Count(text[:len(text)-len(rest)], "\n") - 1
		text = rest
	}
	return d, nil
}

// envValue reads what follows "=", and returns the text after its last line.
func envValue(text string) (v, rest, cause string) {
	var closed bool
	switch quoted := strings.TrimLeft(text, " \t"); {
	case strings.HasPrefix(quoted, "'"):
		v, rest, closed = strings.Cut(quoted[1:], "'")
	case strings.HasPrefix(quoted, `"`):
		var out strings.Builder
		for rest = quoted[1:]; rest != "" && rest[0] != '"'; rest = rest[1:] {
			c := rest[0]
			if strings.HasPrefix(rest, "${") {
				return "", "", envReference
			}
			if c == '\\' && len(rest) > 1 {
				if i := strings.IndexByte("nrt\"\\$`", rest[1]); i >= 0 {
					c, rest = "\n\r\t\"\\$`"[i], rest[1:]
				}
			}
			out.WriteByte(c)
		}
		v = out.String()
		rest, closed = strings.CutPrefix(rest, `"`)
	default:
		v, rest, _ = strings.Cut(text, "\n")
		if v = strings.Trim(envComment().Split(v, 2)[0], " \t"); strings.Contains(v, "${") {
			return "", "", envReference
		}
		return v, rest, ""
	}
	if !closed {
		return "", "", "a quote is not closed"
	}
	after, rest, _ := strings.Cut(rest, "\n")
	if after = strings.TrimSpace(after); after != "" && after[0] != '#' {
		return "", "", "text follows the closing quote"
	}
	return v, rest, ""
}

// put refuses a name that is set twice, since either could be meant.
func put(d *value.Dict, name string, v value.Value, line int) error {
	if i := d.Find(name); i >= 0 {
		return &Error{line, fmt.Sprintf("this name is already set on line %d", d.Entries()[i].Line)}
	}
	d.Put(value.Entry{Key: name, Value: v, Line: line})
	return nil
}

// writeEnv quotes so that a shell which reads the file runs nothing.
func writeEnv(d *value.Dict) (out []byte) {
	escape := strings.NewReplacer("\r", `\r`, `"`, `\"`, `\`, `\\`, "$", `\$`, "`", "\\`")
	for name, v := range d.All() {
		switch text, _ := v.(string); {
		case envBare().MatchString(text):
			out = fmt.Appendf(out, "%v=%s\n", name, text)
		case !strings.ContainsAny(text, "'\r"):
			out = fmt.Appendf(out, "%v='%s'\n", name, text)
		default:
			out = fmt.Appendf(out, "%v=\"%s\"\n", name, escape.Replace(text))
		}
	}
	return out
}
