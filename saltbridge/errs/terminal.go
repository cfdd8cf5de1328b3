package errs

import (
	"strconv"
	"strings"
	"unicode"
)

// Printable escapes whatever in text a terminal would act on, line breaks included.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// ShellWord quotes text for a command in a hint, if it needs that.
func ShellWord(text string) string {
	if strings.ContainsAny(text, " \t\"'`$&|;<>()[]{}*?!#~\\") {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return text
}
