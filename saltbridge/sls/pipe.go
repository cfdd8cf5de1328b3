package sls

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/crossref"
	"pillard/saltbridge/jinja"
	"pillard/saltbridge/mistake"
	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

// An attempt is Go's try at one file.
type attempt struct {
	c *compile
	job
	visible variables
	budget  *budget.Budget
	// serial numbers the rendering for Salt. It is 0 if Salt may not be asked.
	serial int
	// nesting counts the calls of slsutil.renderer that led to this file.
	nesting int

	views                   [fromOpts]*value.View
	defaultsView, rootsView *value.View
	reads                   []read
	// tainted says that the text may hold a secret, and private that Salt fetched some of it.
	tainted, private, asked bool
	// guessed says that an estimate used a value that only Salt knows.
	guessed bool
	// templated says that Jinja made the text. With trace, lines say from what.
	templated, trace bool
	lines            []jinja.Position
	// parsed is the text that was read as YAML.
	parsed string
	// running is what Jinja is given, and references are those that the file has made.
	running    *jinja.Env
	references []*crossref.Ref
}

// attempt renders a file in Go. Its error ends the compile.
func (c *compile) attempt(j job, s variables, b *budget.Budget, serial int) (*rendering, *piece, error) {
	a := &attempt{c: c, job: j, visible: s, budget: b, serial: serial, trace: c.Trace}
	start := time.Now()
	p, err := a.guarded()
	r := &rendering{references: a.references, guessed: a.guessed}
	if changed := a.collect(r); err == nil {
		err = changed
	}
	if c.Trace {
		r.output = a.output(r.reads)
	}
	if p != nil {
		r.id = p.id
		c.timed(j.file.path, start, a.asked)
	}
	if err == nil {
		return r, p, nil
	}
	r.stopped = a.stop(err)
	if r.stopped.parsing && a.templated && !a.trace && !a.asked {
		// The line is one of Jinja's output. Only a trace can say which line wrote it.
		again := &attempt{c: c, job: j, visible: s, budget: b, trace: true}
		if _, err := again.guarded(); err != nil {
			r.stopped = again.stop(err)
		}
	}
	if limit, ok := errors.AsType[*budget.ExceededError](err); ok {
		return nil, nil, &fault{r.stopped.file, r.stopped.line, limit}
	}
	if c.final(err) {
		return nil, nil, errors.Join(c.ctx.Err(), err)
	}
	return r, p, nil
}

// guarded leaves a file to Salt if it meets a bug in Go.
func (a *attempt) guarded() (p *piece, err error) {
	defer func() {
		if recover() != nil {
			p, err = nil, errors.New("pillard's renderer failed on this file; please report it")
		}
	}()
	return a.pipe()
}

// stop finds where err arose, in the file as it was written.
func (a *attempt) stop(err error) *stop {
	s := &stop{file: a.file.path, reason: err.Error(), asks: errors.Is(err, errMustAsk), all: errors.Is(err, errHandBackAll)}
	_, s.certain = errors.AsType[crossref.MisuseError](err)
	// Salt loads a site's filters with the modules that a template calls.
	_, badFilter := errors.AsType[jinja.UnknownFilterError](err)
	s.mistake = mistake.Is(err) || badFilter && len(a.c.opts.siteModules) == 0
	var inJinja *jinja.Error
	var inYAML *yaml.Error
	var inJSON *pyjson.Error
	switch {
	case errors.As(err, &inJinja):
		s.line, s.reason = inJinja.Line, inJinja.Err.Error()
		if f, _ := a.c.files.findAnywhere(a.env, inJinja.File, true); f != nil {
			s.file = f.path
		}
	case errors.As(err, &inYAML):
		s.line, s.reason, s.parsing = a.sourceLine(inYAML.Line), inYAML.Cause, true
	case errors.As(err, &inJSON):
		s.line, s.reason, s.parsing = a.sourceLine(inJSON.Line), inJSON.Cause, true
	}
	return s
}

// sourceLine maps a line of Jinja's output to the line of the file that wrote
// it, or that last wrote something before it. Without a trace it is unchanged.
func (a *attempt) sourceLine(line int) int {
	if a.lines == nil {
		return line
	}
	for _, at := range slices.Backward(a.lines[:min(line, len(a.lines))]) {
		if at.File == a.file.path {
			return at.Line
		}
	}
	return 0
}

// output describes the rendering for a trace.
func (a *attempt) output(reads []read) *Output {
	out := &Output{File: a.file.path, YAML: a.parsed, Lines: slices.Clone(a.lines)}
	paths := map[string]string{}
	for _, r := range reads {
		name, _ := r.key.(string)
		out.ReadsMinion = out.ReadsMinion || r.ofMinion()
		var f *file
		switch r.source {
		case fromFile:
			f, _ = a.c.files.findAnywhere(a.env, name, true)
		case fromPath:
			f = a.c.files.below(name, r.whole)
		case fromPillar, fromModulePillar:
			if name != "" && a.c.dictOf(r.source, a.visible).Find(name) < 0 {
				out.PillarKeys = append(out.PillarKeys, name)
			}
		default:
		}
		if f != nil && f.exists {
			out.Imports, paths[name] = append(out.Imports, f.path), f.path
		}
	}
	for i, at := range out.Lines {
		out.Lines[i].File = cmp.Or(paths[at.File], at.File)
	}
	return out
}

// A stage is one renderer of a pipe.
type stage struct{ name, argument string }

// stages reads the file's first line, or else pipe.
func (a *attempt) stages(pipe string) ([]stage, error) {
	o := a.c.opts
	if text := a.file.text; strings.HasPrefix(text, "#!") && !strings.HasPrefix(text, "#!/") {
		if end := strings.IndexAny(text, "\r\n"); end >= 0 {
			text = text[:end]
		}
		pipe = strings.TrimRightFunc(text[2:], value.IsSpace)
	}
	if format, old := strings.CutSuffix(pipe, "_jinja"); old && (format == "yaml" || format == "json") {
		pipe = "jinja|" + format
	}
	allowed, banned := o.names("renderer_whitelist"), o.names("renderer_blacklist")
	var stages []stage
	for part := range strings.SplitSeq(pipe, "|") {
		name, argument, _ := strings.Cut(pystr.Strip(part), " ")
		switch {
		case slices.Contains(o.siteRenderers, name):
			return nil, fmt.Errorf("the site has its own renderer %q", name)
		case name != "jinja" && name != "yaml" && name != "json" && name != "gpg", name == "yaml" && o.on("use_yamlloader_old"):
			return nil, fmt.Errorf("the renderer %q is Salt's", name)
		case (len(allowed) == 0 || slices.Contains(allowed, name)) && !slices.Contains(banned, name):
			stages = append(stages, stage{name, pystr.Strip(argument)})
		}
	}
	return stages, nil
}

var errOddPipe = errors.New("the renderers of this pipe don't fit together")

// pipe is Salt's compile_template.
func (a *attempt) pipe() (*piece, error) {
	text, rest, err := a.textStages(a.c.opts.renderer)
	switch {
	case err != nil:
		return nil, err
	case len(rest) == 0:
		return nil, errOddPipe
	}
	return a.parse(text, rest)
}

// textStages runs the renderers that make text, and returns the stages that are left.
func (a *attempt) textStages(defaultPipe string) (text string, rest []stage, err error) {
	if text = a.file.text; !utf8.ValidString(text) {
		return "", nil, errors.New("the file is not UTF-8")
	}
	if err := a.checkDefaults(); err != nil {
		return "", nil, err
	}
	if pystr.Strip(text) == "" {
		return "", []stage{{name: "yaml"}}, nil
	}
	stages, err := a.stages(defaultPipe)
	// After gpg the text is a string, which the jinja renderer takes for a path unless told "-s".
	stream := true
	for i := 0; err == nil && i < len(stages); i++ {
		switch s := stages[i]; {
		case s.name == "jinja" && (s.argument == "-s" || s.argument == "" && stream):
			text, err = a.jinja(text, i == 0)
			stream = true
		case s.name == "jinja":
			err = errOddPipe
		case s.name == "gpg":
			text, err = a.decryptText(text)
			stream = false
		default:
			return text, stages[i:], nil
		}
	}
	if err == nil && len(stages) == 0 {
		err = errOddPipe
	}
	return text, nil, err
}

func (a *attempt) decryptText(text string) (string, error) {
	v, err := decrypt(a.keys(), text)
	if err != nil {
		return "", err
	}
	if _, secret := v.(value.Secret); secret {
		a.tainted, a.lines = true, []jinja.Position{}
	}
	plain, ok := value.Revealed(v).(string)
	if !ok {
		return "", errors.New("the decrypted file is not UTF-8")
	}
	return plain, a.budget.File(len(plain))
}

// parse runs the stages from the one that makes data of text. Minions for whom
// a file comes out as the same text share one piece.
func (a *attempt) parse(text string, stages []stage) (*piece, error) {
	in := make(inputs, 0, len(text)+64).flag(a.tainted).flag(a.private).text(text)
	for _, s := range stages {
		in = in.text(s.name)
	}
	if in = in.flag(a.estimate).flag(a.trace); a.trace {
		// The keys of a traced piece have the lines of its source.
		for _, at := range a.lines {
			in = in.flag(at.File == a.file.path).number(at.Line)
		}
		if stages[0].name == "yaml" && !a.tainted && !a.private {
			a.parsed = text
		}
	}
	key, shared := pieceKey{in.digest(), a.c.Keys}, !a.asked
	if p, ok := cached[*piece](a.c.cache, key); ok && shared {
		return p, nil
	}
	v, err := a.dataStages(text, stages)
	var unknown []Unknown
	if a.estimate {
		unknown, err = estimated(text, v, err)
	}
	if err != nil {
		return nil, err
	}
	if a.tainted && mutable(v) {
		v = concealAll(v)
	}
	p := newPiece(v, strings.Contains(text, "&"))
	p.id, p.private, p.unknown = key.id, a.private, unknown
	if shared {
		a.c.cache.Put(key, p, p.size.bytes+len(text))
		a.c.fresh.Add(int64(p.size.bytes))
	}
	return p, nil
}

// dataStages loads text, and decrypts the data once for each further stage.
func (a *attempt) dataStages(text string, stages []stage) (value.Value, error) {
	if slices.ContainsFunc(stages[1:], func(s stage) bool { return s.name != "gpg" }) {
		return nil, errOddPipe
	}
	v, err := a.load(text, stages[0].name)
	for i := 1; err == nil && i < len(stages); i++ {
		if i > 1 && anyLeaf(v, armored) {
			return nil, errOddPipe
		}
		v, err = decrypt(a.keys(), v)
	}
	return v, err
}

func (a *attempt) load(text, format string) (v value.Value, err error) {
	if format == "json" {
		if strings.HasPrefix(text, "#!") {
			// The line break stays, so that lines keep their numbers.
			text = text[max(0, strings.IndexByte(text, '\n')):]
		}
		if pystr.Strip(text) == "" {
			return &value.Dict{}, nil
		}
		v, err = pyjson.Load(text, a.budget)
	} else if v, err = yaml.Load(text, a.budget); err == nil && !value.Truth(v) {
		return &value.Dict{}, nil
	}
	if err == nil && (format == "yaml" || a.lines != nil) {
		var met map[*value.Dict]bool
		if a.lines != nil {
			met = map[*value.Dict]bool{}
		}
		a.label(v, format == "yaml", met)
	}
	return v, err
}

// label marks the yaml renderer's dicts as OrderedDicts and, if met is not
// nil, gives their entries the lines of the source.
func (a *attempt) label(v value.Value, ordered bool, met map[*value.Dict]bool) {
	switch v := v.(type) {
	case *value.List:
		for _, item := range v.Items {
			a.label(item, ordered, met)
		}
	case *value.Dict:
		if v.Ordered || met[v] {
			return
		}
		v.Ordered = ordered
		entries := v.Entries()
		for i := range entries {
			if met != nil {
				met[v], entries[i].Line = true, a.sourceLine(entries[i].Line)
			}
			a.label(entries[i].Value, ordered, met)
		}
	}
}
