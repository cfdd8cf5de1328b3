package model

import "regexp"

var compoundWord = regexp.MustCompile(`(^|[ (])[A-Z]([^\w\s[])?@|(^| )(and|or|not) `)

// LooksCompound reports whether text has the form of one of Salt's compound targets, such as G@role:db.
func LooksCompound(text string) bool { return compoundWord.MatchString(text) }
