package modules

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"pillard/saltbridge/value"
)

// Dates is what the filter strftime depends on in a master.
type Dates struct {
	// Timelib says that Salt has the library with which it parses dates.
	Timelib bool
	// UTC says that the master's time zone is UTC.
	UTC bool
}

// Strftime is the filter strftime, for a fixed date. It returns false for a date
// or a format that depends on the time or on the host, or that only Salt can read.
func Strftime(master Dates, args []value.Value, kwargs *value.Dict) (string, bool) {
	format, named := kwargs.Get("format")
	switch {
	case len(args) == 2 && kwargs.Len() == 0:
		format = args[1]
	case len(args) == 1 && kwargs.Len() == 0:
		format = "%Y-%m-%d"
	case len(args) != 1 || kwargs.Len() != 1 || !named:
		return "", false
	}
	t, fixed := master.parse(args[0])
	text, isText := format.(string)
	// C libraries differ on how to pad an earlier year.
	if !fixed || !isText || t.Year() < 1000 || t.Year() > 9999 || strings.Contains(text, "\x00") {
		return "", false
	}
	known := true
	text = directive.ReplaceAllStringFunc(text, func(d string) string {
		out, ok := formatDirective(t, d)
		known = known && ok
		return out
	})
	return text, known
}

func (d Dates) parse(date value.Value) (time.Time, bool) {
	switch date := date.(type) {
	case int:
		return time.Unix(int64(date), 0).UTC(), d.UTC && date >= 0 && date < 1<<38
	case string:
		// Go would skip a fraction of a second.
		if !d.Timelib || strings.ContainsAny(date, ".,") {
			break
		}
		for _, day := range []string{"2006-1-2", "2006/1/2"} {
			for _, clock := range []string{"", " 15:04", " 15:04:05", "T15:04:05"} {
				if t, err := time.Parse(day+clock, date); err == nil {
					return t, true
				}
			}
		}
	}
	return time.Time{}, false
}

var directive = regexp.MustCompile(`(?s)%-?.?`)

// The directives of strftime in the C locale, as Go's layouts. A date of Salt's has no time zone.
var layouts = map[string]string{
	"%Y": "2006", "%y": "06", "%m": "01", "%-m": "1", "%d": "02", "%-d": "2", "%e": "_2", "%j": "002",
	"%H": "15", "%I": "03", "%-I": "3", "%M": "04", "%-M": "4", "%S": "05", "%-S": "5", "%p": "PM", "%P": "pm",
	"%b": "Jan", "%h": "Jan", "%B": "January", "%a": "Mon", "%A": "Monday",
	"%F": "2006-01-02", "%T": "15:04:05", "%R": "15:04", "%D": "01/02/06", "%x": "01/02/06", "%X": "15:04:05", "%c": time.ANSIC,
	"%f": "000000", "%z": "", "%Z": "", "%%": "%", "%n": "\n", "%t": "\t",
}

func formatDirective(t time.Time, d string) (string, bool) {
	switch d {
	case "%-H":
		return strconv.Itoa(t.Hour()), true
	case "%w":
		return strconv.Itoa(int(t.Weekday())), true
	case "%u":
		return strconv.Itoa((int(t.Weekday())+6)%7 + 1), true
	}
	layout, ok := layouts[d]
	return t.Format(layout), ok
}
