package literal

import (
	"regexp"
	"slices"
	"strings"
)

var (
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	nonLetter = regexp.MustCompile(`[^a-z]+`)
	// These match a key's words, in lower case and joined by spaces.
	secretName = regexp.MustCompile(`(pass(word|wd|phrase)|secret|token|(^| )(pass|pwd?|psk|credential)|(root|bind|admin)pw|(db|auth|require)pass|` +
		`(secret|private|priv|api|access|auth|app|application|licen[cs]e|encrypt|encryption|signing|master|shared|session) ?key)s?( (hash|base))?$`)
	// These are directives of nginx.
	notSecretName = regexp.MustCompile(`(proxy|fastcgi|uwsgi|scgi|grpc|memcached) pass$`)
	// Most keys called "key" are public or mere names, so such a one counts only if its value looks random.
	someKey, publicKey = regexp.MustCompile(`(^| )key$`), regexp.MustCompile(`pub|ssh|gpg|pgp|apt|repo|host|site`)
	random             = regexp.MustCompile(`^[A-Za-z0-9+/]{32,}=*$`)
	dictOfSecrets      = regexp.MustCompile(`(passwords|secrets|tokens|(api|secret|private) ?keys)$`)

	// A value of this kind is a setting or says where a secret is, whatever its key.
	noSecret = regexp.MustCompile(`(?i)^(yes|no|on|off|true|false|none|null|auto|required|optional|[!*x]+|placeholder|(set|fill)[-_ ]?me\S*|(unix|__\w+__):\S*|` +
		`(/|~/|\./|[a-z]:\\)[\w./\\ -]*[./\\][\w.-]+|[a-z][a-z0-9+]*://\S*|\$\{\w+\}|<[^<>]*>)$`)

	secretValues = []struct {
		pattern *regexp.Regexp
		why     string
	}{
		{regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY`), "it is a private key"},
		{regexp.MustCompile(`[a-z][a-z0-9+]*://[^\s/:@]*:[^\s/@$%{<][^\s/@]*@`), "it is a URL with a password"},
		{regexp.MustCompile(`^\$(1|2[aby]|5|6|y|apr1|argon2i?d?)\$\S{16,}\s*$`), "it is a password's hash"},
		{regexp.MustCompile(`^(gh[opsu]_|github_pat_|glpat-|xox[abp]-|[sr]k_live_|hvs\.|AGE-SECRET-KEY-)\S{16,}\s*$`), "it has the form of a token"},
	}
)

// LikelySecret says why l is probably a secret, or returns "" if it is not.
// The reason quotes none of the value.
func (l Literal) LikelySecret() string {
	if l.Encrypted() {
		return "it is a GPG message"
	}
	switch v := l.Value.Reveal().(type) {
	case string:
		for _, kind := range secretValues {
			if kind.pattern.MatchString(v) {
				return kind.why
			}
		}
		if text := strings.TrimSpace(v); text == "" || noSecret.MatchString(text) {
			return ""
		}
	case int:
		// A smaller number is a count or a switch, as in max_tokens.
		if v < 100_000 {
			return ""
		}
	default:
		return ""
	}
	// These are the keys from the innermost, without list positions.
	var names []string
	for _, key := range slices.Backward(l.Path) {
		if name := words(key); name != "" {
			names = append(names, name)
		}
	}
	if len(names) > 0 && secretName.MatchString(names[0]) && !notSecretName.MatchString(names[0]) || len(names) > 1 && dictOfSecrets.MatchString(names[1]) {
		return "its key is named like one"
	}
	if text, _ := l.Value.Reveal().(string); len(names) > 0 && someKey.MatchString(names[0]) && random.MatchString(text) && !publicKey.MatchString(strings.Join(names, " ")) {
		return "it is a long random key"
	}
	return ""
}

func words(key string) string {
	return strings.TrimSpace(nonLetter.ReplaceAllString(strings.ToLower(wordStart.ReplaceAllString(key, "$1 $2")), " "))
}

// LikelySecrets returns the literals of a file that are probably secrets, in clear or encrypted.
func LikelySecrets(text string) []Literal {
	return slices.DeleteFunc(Scan(text), func(l Literal) bool { return l.LikelySecret() == "" })
}
