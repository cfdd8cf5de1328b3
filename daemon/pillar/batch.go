package pillar

// Batch returns a renderer for one pass over many minions, which costs much less for each.
// It shares r's caches, and adds nothing to its RenderTimes. Drop it after the pass.
func (r *Renderer) Batch() *Renderer {
	batch := *r
	batch.compiler = r.compiler.Batch()
	return &batch
}
