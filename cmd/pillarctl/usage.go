package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pillard/saltbridge/errs"
)

func usageError(cmd *cobra.Command, failure *errs.Error) *errs.Error {
	// The flag parser quotes a whole argument that begins with a dash, which may be a secret.
	if strings.HasPrefix(failure.Message, "unknown shorthand flag") || strings.HasPrefix(failure.Message, "bad flag syntax") {
		return errs.Errorf(errs.Invalid, "an argument begins with a dash, and is not an option of %s", cmd.CommandPath()).
			WithHint("put the options first, then --, then a value that begins with a dash")
	}
	// It quotes the value of --secret=VALUE too.
	if strings.Contains(failure.Message, `for "--secret" flag`) {
		return secretInArguments()
	}
	if typed, unknown := strings.CutPrefix(failure.Message, "unknown flag: --"); unknown {
		if near := nearFlag(cmd, typed); near != "" {
			failure.Hint = "did you mean --" + near + "?"
		}
	}
	if failure.Code = errs.Invalid; failure.Hint == "" {
		failure.Hint = fmt.Sprintf("see %s --help", cmd.CommandPath())
	}
	return failure
}

// checkFlags applies cobra's rules for required flags and groups of flags, and rewords what it says.
func checkFlags(cmd *cobra.Command) error {
	err := cmp.Or(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
	if err == nil {
		return nil
	}
	for _, rule := range []struct{ cobras, ours, and string }{
		{`required flag\(s\) (.*) not set`, "this needs %s", " and "},
		{`group \[(.*)\] is required`, "this needs %s", " or "},
		{`group \[(.*)\] are set they must all be set`, "%s go together", " and "},
		{`; \[(.*)\] were all set`, "%s can't be used together", " and "},
	} {
		if found := regexp.MustCompile(rule.cobras).FindStringSubmatch(err.Error()); found != nil {
			names := regexp.MustCompile(`[a-z-]+`).FindAllString(found[1], -1)
			return fmt.Errorf(rule.ours, "--"+strings.Join(names, rule.and+"--"))
		}
	}
	return err
}

// parent returns a command that only holds others.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, SuggestionsMinimumDistance: 2,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			err := errs.Errorf(errs.Invalid, "there is no command %q", args[0])
			if hint := elsewhere(args[0]); hint != "" && !cmd.HasParent() {
				err.Hint = hint
			} else if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				// Swapped letters are the likeliest slip, though they count as two.
				letters := func(word string) string { return string(slices.Sorted(slices.Values([]rune(word)))) }
				if i := slices.IndexFunc(near, func(name string) bool { return letters(name) == letters(args[0]) }); i >= 0 {
					near = near[i : i+1]
				}
				err.Hint = "did you mean " + strings.Join(near, " or ") + "?"
			}
			return err
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	for _, child := range children {
		// Each group's list and rm answer to what the top level's do.
		switch child.Name() {
		case "list":
			child.Aliases = []string{"ls"}
		case "rm":
			child.SuggestFor = removeWords()
		}
	}
	cmd.AddCommand(children...)
	return cmd
}

// elsewhere says where to find what people look for among the commands.
func elsewhere(word string) string {
	switch word {
	case "version":
		return "did you mean --version?"
	case "restore", "recover", "etcd":
		return "that is a command of the daemon's program: see pillard " + word + " --help"
	case "start", "stop", "restart":
		return "did you mean systemctl " + word + " pillard?"
	}
	return ""
}

// nearFlag returns the option of cmd that a mistyped one was meant to be, if any.
func nearFlag(cmd *cobra.Command, typed string) string {
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	return errs.Nearest(typed, slices.Values(names))
}

func removeWords() []string { return []string{"delete", "remove", "unset"} }

// takes checks the number of arguments. Unlike cobra's checks it shows the usage, and quotes no argument.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		problem := "too many arguments"
		if len(args) < least {
			problem = "an argument is missing"
		} else if len(args) <= most {
			return nil
		}
		return errs.Errorf(errs.Invalid, "%s", problem).WithHint("usage: %s", cmd.UseLine())
	}
}

// given returns a flag's variable if the flag was used, and else nil.
func given[T any](cmd *cobra.Command, flag string, variable *T) *T {
	if cmd.Flags().Changed(flag) {
		return variable
	}
	return nil
}
