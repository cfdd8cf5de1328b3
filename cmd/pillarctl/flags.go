package main

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

// refuseEmpty keeps an unset shell variable from choosing a default: --project "$P" must not mean everyone.
func refuseEmpty(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		list, isList := f.Value.(pflag.SliceValue)
		if f.Value.Type() == "string" && f.Value.String() == "" && f.Name != "search" || isList && slices.Contains(list.GetSlice(), "") {
			err = errs.Errorf(errs.Invalid, "--%s is empty", f.Name)
		}
	})
	return err
}

// switchFlag adds a flag that is given or not, so that --yaml=false can't pass for --yaml.
func switchFlag(cmd *cobra.Command, name, usage string, given func() error) {
	cmd.Flags().BoolFunc(name, usage, func(text string) error {
		if text != "true" {
			return errs.Errorf(errs.Invalid, "it takes no value")
		}
		return given()
	})
}

// targetFlags adds TARGET to a command.
func (c *cli) targetFlags(cmd *cobra.Command, target *model.Target) {
	choose := func(chosen model.Target) error {
		// An unset shell variable must not turn one minion's value into everyone's.
		if chosen.Kind != model.KindRoot && chosen.ID == "" {
			return errs.Errorf(errs.Invalid, "it is empty")
		}
		if *target != (model.Target{}) {
			return errs.Errorf(errs.Invalid, "name one target only: --root, --minion or --set")
		}
		*target = chosen
		return nil
	}
	switchFlag(cmd, "root", "for every minion", func() error { return choose(model.Root()) })
	cmd.Flags().Func("minion", "for the minion with this `ID`", func(id string) error { return choose(model.OnMinion(id)) })
	cmd.Flags().Func("set", "in the variable set of this `NAME`", func(name string) error { return choose(model.InSet(name)) })
	_ = cmd.RegisterFlagCompletionFunc("set", c.completeSets)
}

// placeFlags adds TARGET, --env and --category.
func (c *cli) placeFlags(cmd *cobra.Command, place *ops.Place) *cobra.Command {
	c.targetFlags(cmd, &place.Target)
	cmd.Flags().StringVar(&place.Env, "env", "", "the pillar environment `ENV`, or '*' for all (default base)")
	cmd.Flags().StringVar(&place.Category, "category", "", "the `KIND` of value: pillar, or env for an environment variable (default pillar)")
	completeFlag(cmd, "category", ops.CategoryPillar, ops.CategoryEnv)
	return cmd
}

// addressFlags makes a command's first argument the name of a record.
func (c *cli) addressFlags(cmd *cobra.Command, at *ops.Address) *cobra.Command {
	cmd.PreRun = func(_ *cobra.Command, args []string) { at.Name = args[0] }
	cmd.ValidArgsFunction = c.completeRecords(&at.Place)
	return c.placeFlags(cmd, &at.Place)
}

// recordFlags is addressFlags for a command that changes the record.
func (c *cli) recordFlags(cmd *cobra.Command, req *ops.RecordRequest) *cobra.Command {
	version := cmd.Flags().Int("if-version", 0, "fail unless the record is at version `N`; 0 means that it must not exist")
	name := c.addressFlags(cmd, &req.Address).PreRun
	cmd.PreRun = func(cmd *cobra.Command, args []string) {
		name(cmd, args)
		req.IfVersion = given(cmd, "if-version", version)
	}
	return writer(cmd, &req.Write)
}

// formatFlags adds the options that say how to read a value.
func formatFlags(cmd *cobra.Command, format *string) {
	for _, name := range []string{"yaml", "json", "hcl"} {
		switchFlag(cmd, name, "read the value as "+name+", not as a string", func() error {
			*format = name
			return nil
		})
	}
	cmd.MarkFlagsMutuallyExclusive("yaml", "json", "hcl")
}

// optionalText adds a flag whose variable stays nil unless the flag is used.
func optionalText(cmd *cobra.Command, text **string, name, usage string) {
	cmd.Flags().Func(name, usage, func(given string) error {
		*text = &given
		return nil
	})
}

// optionalList adds a flag that may be repeated, and whose empty value gives an empty list.
func optionalList(cmd *cobra.Command, list **[]string, name, usage string) {
	cmd.Flags().Func(name, usage+"; may be repeated, and '' is none", func(item string) error {
		if *list = cmp.Or(*list, &[]string{}); item != "" {
			**list = append(**list, item)
		}
		return nil
	})
}

func descriptionFlag(cmd *cobra.Command, text **string) {
	optionalText(cmd, text, "description", "a `TEXT` that says what it is for")
}
