package pillar

// DropAnswers makes each request's answer anew, so that its secrets are noted again.
func (r *Renderer) DropAnswers() { r.answers.Clear() }
