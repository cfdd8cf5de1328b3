package main

import (
	"bytes"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pillard/daemon/formats"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

const varPrefix = "PILLARD_VAR_"

// paramFlags are the ways to give a task its parameters.
type paramFlags struct {
	vars, files, secrets []string
	ephemeral, exact     bool
}

func (p *paramFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&p.vars, "var", nil, "set a parameter to a string, as `KEY=VALUE`; may be repeated")
	cmd.Flags().StringArrayVar(&p.files, "var-file", nil, "read parameters from a YAML, JSON, .tfvars or .env `FILE`; may be repeated")
	cmd.Flags().StringArrayVar(&p.secrets, "secret-var", nil, "read this secret `KEY` from a prompt or standard input; may be repeated")
	cmd.Flags().BoolVar(&p.ephemeral, "ephemeral", false, "keep the secret parameters in memory only")
	cmd.Flags().BoolVar(&p.exact, "exact", false, "keep every byte of standard input, for one secret")
}

// readParams returns the parameters, weakest first.
func (c *cli) readParams(p paramFlags) (params []ops.Param, err error) {
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		if entry, ok := strings.CutPrefix(entry, varPrefix); ok {
			name, text, _ := strings.Cut(entry, "=")
			params = append(params, ops.Param{Name: name, Text: ops.Input(text), Ambient: true})
		}
	}
	for _, path := range p.files {
		format, err := formats.OfFile(path)
		if err != nil {
			return nil, errs.Errorf(errs.Invalid, "%v", err).WithHint("end its name with .yaml, .json, .tfvars or .env")
		}
		text, err := c.readFile(path)
		if err != nil {
			return nil, err
		}
		params = append(params, ops.Param{File: path, Text: text, Format: string(format)})
	}
	for _, entry := range p.vars {
		name, text, ok := strings.Cut(entry, "=")
		if !ok {
			return nil, errs.Errorf(errs.Invalid, "--var takes KEY=VALUE")
		}
		if slices.Contains(p.secrets, name) {
			return nil, errs.Errorf(errs.Invalid, "%s is given by both --var and --secret-var", name)
		}
		params = append(params, ops.Param{Name: name, Text: ops.Input(text)})
	}
	texts, err := c.readSecrets(p)
	for i, text := range texts {
		params = append(params, ops.Param{Name: p.secrets[i], Text: text, Secret: true, Ephemeral: p.ephemeral})
	}
	return params, err
}

// readSecrets asks for each secret, or gives one all of standard input, or several a line each.
func (c *cli) readSecrets(p paramFlags) (texts [][]byte, err error) {
	switch {
	case slices.ContainsFunc(p.secrets, func(name string) bool { return strings.Contains(name, "=") }):
		return nil, secretInArguments().WithHint("give --secret-var only its key; treat that value as exposed")
	case p.ephemeral && len(p.secrets) == 0:
		return nil, errs.Errorf(errs.Invalid, "only a secret parameter can be ephemeral").WithHint("add --secret-var KEY")
	case len(p.secrets) < 2 || isTerminal(c.in):
		for _, name := range p.secrets {
			text, err := c.readSecret(name, p.exact)
			if err != nil {
				return nil, err
			}
			texts = append(texts, text)
		}
		return texts, nil
	}
	data, err := c.readFile("-")
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(bytes.TrimRight(formats.Text(data), "\r\n")) {
		texts = append(texts, c.trimValue(line))
	}
	if len(texts) != len(p.secrets) {
		return nil, errs.Errorf(errs.Invalid, "%d secrets are named, and standard input has %d lines", len(p.secrets), len(texts)).
			WithHint("give one line for each, in their order; a secret of several lines must be the only one")
	}
	return texts, nil
}
