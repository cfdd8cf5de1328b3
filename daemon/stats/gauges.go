package stats

// OneIf returns a gauge's value for a condition.
func OneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
