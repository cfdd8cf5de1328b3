package lint

// A Rule is one kind of finding.
type Rule struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	Fix     string `json:"fix"`
}

const (
	ruleError          = "error"
	ruleUnquoted       = "unquoted"
	rulePillarInPillar = "pillar-in-pillar"
	ruleMissingSpace   = "missing-space"
	ruleNodegroup      = "unknown-nodegroup"
	ruleNoMinion       = "no-minion"
	ruleListReplaced   = "list-replaced"
	ruleEnvConflict    = "env-conflict"
	ruleSecretByGrain  = "secret-by-grain"
	ruleClearSecret    = "clear-secret"
	ruleUnusedFile     = "unused-file"
)

// Rules lists all the rules.
func Rules() []Rule {
	return []Rule{
		{ruleError, "a file that fails to render, or a pillar that breaks a declaration", "correct the file; a minion with errors runs no states"},
		{ruleUnquoted, "an unquoted 0755, no, 1.10 or 22:22, which YAML turns into something else", "quote it to keep the text, or write the number, true or false that you mean"},
		{rulePillarInPillar, "pillar.get of a key that another SLS file sets, which is always empty", "share the value with import_yaml, or use salt['pillard.ref']"},
		{ruleMissingSpace, "match:compound without its space, which Salt takes for an SLS name", "put a space after the colon"},
		{ruleNodegroup, "a nodegroup that the master does not have", "correct the name, or add it to the master's nodegroups and export the fleet again"},
		{ruleNoMinion, "a target that matches no minion of the fleet", "correct or remove the target, or export the fleet again"},
		{ruleListReplaced, "a list that replaces another file's, and drops some of its items", "repeat the items, or use a dict, whose keys merge"},
		{ruleEnvConflict, "a key to which two environments give different values for one minion", "give the minion a pillarenv, or set the key in one environment"},
		{ruleSecretByGrain, "a secret given out by a grain, which any minion can claim", "target the file by minion ID"},
		{ruleClearSecret, "a likely password or private key in clear", "move it into the store with pillarctl adopt, and then change it"},
		{ruleUnusedFile, "a file that no top file, include or import names", "delete it, or name it in the top file"},
	}
}
