package ops

// Stored says what a write would do to the store, whether or not any known minion changes.
type Stored struct {
	// Edits has the first thousand, and More counts the rest.
	Edits []Edit `json:"edits"`
	More  int    `json:"more,omitempty"`
	// Effect is a digest of the edits and the plan, for a Write's IfEffect. It holds until the daemon restarts.
	Effect string `json:"effect"`
}

// An Edit is what a write does to one value, set, project, declaration or template.
type Edit struct {
	What string `json:"what"`
	// Action is create, change or delete.
	Action string `json:"action"`
	// Fields has the parts that differ, such as the value and the description.
	Fields []Difference `json:"fields"`
	// Reaches says where the set of a value is attached, and Holds names the values of a set.
	Reaches string   `json:"reaches,omitempty"`
	Holds   []string `json:"holds,omitempty"`
}
