package lint

import (
	"net/url"
	"path/filepath"
)

// SARIF returns findings as a SARIF 2.1.0 log, for encoding/json. A relative path stays relative.
func SARIF(findings []Finding, version string) any {
	type object = map[string]any
	text := func(s string) object { return object{"text": s} }
	rules, results := []object{}, []object{}
	for _, rule := range Rules() {
		rules = append(rules, object{"id": rule.Name, "shortDescription": text(rule.Summary), "help": text(rule.Fix)})
	}
	for _, f := range findings {
		uri := url.URL{Path: filepath.ToSlash(f.File)}
		if filepath.IsAbs(f.File) {
			uri.Scheme = "file"
		}
		results = append(results, object{
			"ruleId": f.Rule, "level": f.Level(), "message": text(f.Message + ". To fix it: " + f.Fix + "."),
			"locations": []object{{"physicalLocation": object{"artifactLocation": object{"uri": uri.String()}, "region": object{"startLine": f.Line}}}},
		})
	}
	return object{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0",
		"runs": []object{{"tool": object{"driver": object{"name": "pillarctl lint", "version": version, "rules": rules}}, "results": results}},
	}
}

// Level is "error" or "warning".
func (f Finding) Level() string {
	if f.Rule == ruleError {
		return "error"
	}
	return "warning"
}
