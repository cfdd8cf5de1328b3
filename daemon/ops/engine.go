package ops

// The operations of the engine that acts for the daemon inside the Salt master.
const (
	// EngineExpect says that a master is starting, and its engine about to connect.
	EngineExpect Op[None, None] = "engine.expect"
	// EngineServe lasts until either side stops. Each of its notes is an Order.
	EngineServe  Op[None, None]      = "engine.serve"
	EngineReport Op[Report, Receipt] = "engine.report"
	// EngineLend answers the hand-backs of the compile that an Order's Lend named.
	EngineLend Op[RenderSession, None] = "engine.lend"
)

// An Order is one thing for the engine to do. An empty one tests the connection.
type Order struct {
	// Start is sent once in a task's life. Follow is sent for it to each later connection.
	Start   *Job     `json:"start,omitempty"`
	Follow  *Job     `json:"follow,omitempty"`
	Refresh []string `json:"refresh,omitempty"`
	// Try asks for a compile through the shim, and Lend for a call of EngineLend.
	Try  *CompileRequest `json:"try,omitempty"`
	Lend *CompileRequest `json:"lend,omitempty"`
}

// A Job is a task as Salt sees it, which is without its parameters.
type Job struct {
	Task    string   `json:"task"`
	JID     string   `json:"jid"`
	State   string   `json:"state"`
	Saltenv string   `json:"saltenv"`
	Test    bool     `json:"test"`
	Minions []string `json:"minions"`
}

// A CompileRequest is a compile in the engine, for a minion as it last presented itself.
type CompileRequest struct {
	// Ticket names the compile request in its answer.
	Ticket string `json:"ticket"`
	Minion string `json:"minion"`
	Grains Input  `json:"grains"`
	Env    string `json:"env"`
}

// A RenderSession is a call in which the engine answers the hand-backs of one compile.
type RenderSession struct {
	Ticket  string `json:"ticket"`
	Options Input  `json:"options"`
}

// A Report is the engine's news. It is safe to send twice.
type Report struct {
	// Options are the master's, as the shim sends them.
	Options Input `json:"options,omitempty"`
	// Accepted, unless it is nil, is every minion whose key the master has accepted.
	Accepted *[]string `json:"accepted,omitempty"`
	// Watched, with Accepted, says that the engine has reported that list before, so that a key that is missing now was deleted.
	Watched bool `json:"watched,omitempty"`
	// Keys holds the fingerprints of accepted keys, by minion.
	Keys map[string]string `json:"keys,omitempty"`
	// Grains holds msgpack maps from the master's cache, by minion.
	Grains map[string]Input `json:"grains,omitempty"`
	// Ready says that options, minions and grains have all been sent on this connection.
	Ready bool `json:"ready,omitempty"`
	// Others, with Ready, says that the master has other external pillars or decrypts the pillar, which may fail too.
	Others bool `json:"others,omitempty"`
	// Started names minions that have just started, and so fetched their pillar.
	Started []string `json:"started,omitempty"`
	// Failed names minions that asked for their pillar, and got only an error because the daemon did not answer.
	Failed []string `json:"failed,omitempty"`
	// Roots, unless it is nil, says for each of the master's own pillar_roots whether it holds anything.
	Roots   map[string]bool `json:"roots,omitempty"`
	Returns []Return        `json:"returns,omitempty"`
	// Compiled holds the errors of finished compile requests, by ticket.
	Compiled map[string][]Input `json:"errands,omitempty"`
}

// A Receipt answers a Report.
type Receipt struct {
	// Lacking names the accepted minions whose grains the daemon does not have.
	Lacking []string `json:"lacking"`
}

// A Return is a minion's result with its secrets still in it.
type Return struct {
	Task     string         `json:"task"`
	Minion   string         `json:"minion"`
	Status   string         `json:"status"`
	Messages []Input        `json:"messages"`
	Steps    []ReturnedStep `json:"steps"`
}

// A ReturnedStep is a model.Step before masking. Its Changes is msgpack.
type ReturnedStep struct {
	ID           Input   `json:"id"`
	Function     Input   `json:"function"`
	Name         Input   `json:"name"`
	Result       *bool   `json:"result"`
	Comment      Input   `json:"comment"`
	Changes      Input   `json:"changes"`
	Milliseconds float64 `json:"milliseconds"`
}
