package store

import "pillard/daemon/model"

// Templates is keyed by name.
func Templates() Table[model.Template] { return Table[model.Template]{name: "template"} }

// Tasks is keyed by ID, so the oldest is first.
func Tasks() Table[model.Task] { return Table[model.Task]{name: "task"} }

// OpenTasks has a row under the ID of each task that has yet to end.
func OpenTasks() Table[struct{}] { return Table[struct{}]{name: "open task"} }

// Seats is keyed by task and minion.
func Seats() Table[model.Seat] { return Table[model.Seat]{name: "seat"} }

// Results is keyed by task and zero-padded place in the order of arrival.
func Results() Table[model.Result] { return Table[model.Result]{name: "result", cold: true} }

// Standings is keyed by minion.
func Standings() Table[model.Standing] { return Table[model.Standing]{name: "standing"} }
