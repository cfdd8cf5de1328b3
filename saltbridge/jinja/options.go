package jinja

import (
	"fmt"
	"strings"

	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/value"
)

// SyntaxOf reads jinja_env or jinja_sls_env.
func SyntaxOf(options *value.Dict) (Syntax, error) { return overlay(Syntax{}, options) }

func overlay(s Syntax, options *value.Dict) (Syntax, error) {
	if options.Len() == 0 {
		return s, nil
	}
	flags := map[string]*bool{"trim_blocks": &s.TrimBlocks, "lstrip_blocks": &s.LstripBlocks, "keep_trailing_newline": &s.KeepTrailingNewline}
	texts := map[string]*string{
		"block_start_string": &s.BlockStart, "block_end_string": &s.BlockEnd,
		"variable_start_string": &s.VariableStart, "variable_end_string": &s.VariableEnd,
		"comment_start_string": &s.CommentStart, "comment_end_string": &s.CommentEnd,
		"line_statement_prefix": &s.LineStatement, "line_comment_prefix": &s.LineComment,
		"newline_sequence": &s.Newline,
	}
	for key, v := range options.All() {
		name, named := key.(string)
		name = strings.ToLower(name)
		text, _ := v.(string)
		valid := text != "" && !strings.ContainsFunc(text, value.IsSpace)
		switch {
		case name == "newline_sequence":
			valid = text == "\n" || text == "\r\n" || text == "\r"
		case strings.HasPrefix(name, "line_") && v == nil:
			valid = true
		}
		switch {
		case flags[name] != nil && value.Hashable(v):
			*flags[name] = value.Truth(v)
		case texts[name] != nil && valid:
			*texts[name] = text
		case !named || flags[name] != nil || texts[name] != nil || strings.HasPrefix(name, "default_") || strings.HasPrefix(name, "_"):
			return s, fmt.Errorf("the Jinja option %q is left to Salt", name)
		}
		// Salt ignores any other option.
	}
	return s, nil
}

// cutHeader removes a line of options at the start or after the shebang, and returns its number.
func cutHeader(source string) (rest string, line int, options string) {
	rest, line = source, 1
	if strings.HasPrefix(source, "#!") && !strings.HasPrefix(source, "#!/") {
		_, _, rest = pystr.CutLine(source)
		line++
	}
	after, found := strings.CutPrefix(rest, "#jinja2:")
	if !found {
		return source, 0, ""
	}
	options, ending, after := pystr.CutLine(after)
	if pystr.Strip(options) == "" {
		return source, 0, ""
	}
	return source[:len(source)-len(rest)] + after, line, options + ending
}

// afterHeader turns a line of the parsed text into one of the file.
func afterHeader(line, header int) int {
	if header > 0 && line >= header {
		return line + 1
	}
	return line
}
