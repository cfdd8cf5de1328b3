package livetest

// Reread makes Compile and Eval read the master's config again, as a restart would.
func (m *Master) Reread() { m.client = nil }
