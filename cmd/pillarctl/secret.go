package main

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"pillard/daemon/generate"
	"pillard/daemon/ops"
)

// secretFlags adds the options that choose the kind of a secret.
func secretFlags(cmd *cobra.Command, o *ops.SecretOptions) {
	flags := cmd.Flags()
	flags.BoolVar(&o.Generate, "generate", false, "make a random secret that nobody sees; rotate uses the same options again")
	flags.BoolVar(&o.PerMinion, "per-minion", false, "with --generate: give every minion a value of its own")
	count := func(part **int, name, usage string) {
		flags.Func(name, "with --generate: "+usage, func(text string) error {
			n, err := strconv.Atoi(text)
			if *part = &n; err != nil {
				return errors.New("it is not a whole number")
			}
			return nil
		})
	}
	count(&o.Recipe.Length, "length", "`N` characters (default "+strconv.Itoa(generate.DefaultLength)+" for a new secret)")
	count(&o.Recipe.MinLower, "min-lower", "at least `N` lower-case letters")
	count(&o.Recipe.MinUpper, "min-upper", "at least `N` upper-case letters")
	count(&o.Recipe.MinDigits, "min-digits", "at least `N` digits")
	count(&o.Recipe.MinSpecial, "min-special", "at least `N` special characters")
	flags.BoolFunc("special", "with --generate: allow the special characters "+generate.DefaultSpecials, func(text string) error {
		allowed, err := strconv.ParseBool(text)
		if !allowed {
			o.Recipe.Specials = new("")
		} else if o.Recipe.Specials == nil {
			o.Recipe.Specials = new(generate.DefaultSpecials)
		}
		return err
	})
	optionalText(cmd, &o.Recipe.Specials, "special-chars", "with --generate: allow these special `CHARS`")

	// An unset shell variable must not turn a reference into a prompt, or a TTL into for ever.
	flags.Func("ref", "fetch the secret from a `URL` in a source of the config, as in vault://NAME/secret/data/db#password; {minion} in it is the minion's ID", func(url string) error {
		if o.Ref = url; url == "" {
			return errors.New("it is empty")
		}
		return nil
	})
	flags.BoolVar(&o.Ephemeral, "ephemeral", false, "keep the secret in the daemon's memory only")
	durationFlag(cmd, &o.TTL, "ttl", "let an ephemeral secret expire after this `TIME`, such as 15m")
}

// listedValue is a record's value for one cell, with the kind of a secret that is not plainly stored.
func listedValue(r ops.Record) string {
	switch {
	case r.Lost:
		return "LOST (ephemeral)"
	case r.Expires != nil:
		return brief(r.Value) + " (ephemeral, expires " + age(*r.Expires) + ")"
	case r.Ephemeral:
		return brief(r.Value) + " (ephemeral)"
	case r.Ref != "":
		return brief(r.Value) + " (" + r.Ref + ")"
	case r.PerMinion:
		return brief(r.Value) + " (one for each minion)"
	}
	return brief(r.Value)
}
