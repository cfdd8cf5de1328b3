package literal

import (
	"errors"
	"strings"
)

// Replace returns text with a Jinja expression in place of one of its literals. If the file's
// #! line does not run Jinja, Replace adds it there, and reports that. No other byte changes.
func Replace(text string, l Literal, expression string) (edited string, addedJinja bool, err error) {
	pipe := pipeOf(text)
	switch {
	case l.raw:
		return "", false, errors.New("the value stands between {% raw %} and {% endraw %}, where Jinja does not run")
	case !pipe.has("jinja") && pipe[0] == "gpg":
		return "", false, errors.New("the file is decrypted before it is read, and does not use Jinja")
	case !pipe.has("yaml"):
		expression = `"{{ ` + expression + ` }}"`
	default:
		expression = "{{ " + expression + " }}"
	}
	before, after := text[:l.start], l.comment+text[l.end:]
	if pipe.has("jinja") {
		return before + expression + after, false, nil
	}
	for _, opener := range []string{"{{", "{%", "{#"} {
		if strings.Contains(before, opener) || strings.Contains(after, opener) {
			return "", false, errors.New("the file does not use Jinja, and holds a " + opener + " that Jinja would take for a tag")
		}
	}
	first := strings.Index(before, pipe[0])
	return before[:first] + "jinja|" + before[first:] + expression + after, true, nil
}
